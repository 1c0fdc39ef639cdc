#pragma once

// Several processes' state in one program. Each has a real engine, with its helper thread and its sockets, and stands
// for a job of one rank.

#include <functional>
#include <future>
#include <vector>

#include "comm/communicator/communicator.hpp"
#include "comm/connection/connection_manager.hpp"
#include "comm/construct/member_list.hpp"
#include "comm/construct/vote.hpp"

/// Calls `work` with 0 to count - 1, each on a thread of its own, and throws what any of them has thrown.
inline void in_parallel(int count, const std::function<void(int)>& work) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.push_back(std::async(std::launch::async, work, index));
  for (std::future<void>& thread : threads) thread.get();
}

/// Its sockets close without a goodbye, as they do when a process dies.
inline void kill_engine(libdpm::comm::ProgressEngine& engine) {
  engine.network().on_helper([&] {
    engine.network().connection_manager().close();
    for (const libdpm::comm::PeerRef& peer : engine.network().peers()) peer->connection.end(libdpm::Error());
  });
  engine.stop();
}

inline void send_number(libdpm::comm::Communicator& communicator, int rank, int tag, int number) {
  using namespace libdpm::comm;
  Schedule schedule;
  schedule.add(Transfer::Direction::send, false, rank, {&number, sizeof number});
  perform(std::move(schedule),
          {&communicator.context(), TrafficClass::user, tag, 0, communicator.membership().remote_first});
}

inline int receive_number(libdpm::comm::Communicator& communicator, int rank, int tag) {
  using namespace libdpm::comm;
  int number = -1;
  Schedule schedule;
  schedule.add(Transfer::Direction::receive, false, rank, {&number, sizeof number});
  perform(std::move(schedule),
          {&communicator.context(), TrafficClass::user, tag, 0, communicator.membership().remote_first});
  return number;
}

/// Processes that share an intracommunicator, in which each has its index as its rank.
class Processes {
 public:
  explicit Processes(int count) : communicators_(count), has_ended_(count) {
    using namespace libdpm;
    comm::MemberList members;
    for (int rank = 0; rank < count; ++rank) {
      comm::ProgressEngine& engine =
          *engines_.emplace_back(std::make_unique<comm::ProgressEngine>(ProcessName{new_job_id(), 0}, 1));
      engine.start();
      comm::answer_questions_on_votes(engine);
      members.runs.push_back({engine.self().job, 0, 1});
      members.cards.push_back(engine.network().own_card());
    }
    const comm::ContextId context = engines_.front()->new_context_id();
    for (int rank = 0; rank < count; ++rank) {
      comm::ProgressEngine& engine = *engines_[rank];
      communicators_[rank] = std::make_shared<comm::Communicator>(engine, context, comm::learn(engine, members));
    }
    for (const libdpm::comm::CommunicatorPtr& communicator : communicators_) {
      comm::wait_until(communicator->engine(), [&] {
        const comm::Locked locked(communicator->engine().progress_lock());
        return communicator->context().is_watching();
      });
    }
  }

  ~Processes() {
    communicators_.clear();
    for (int rank = 0; rank < std::ssize(engines_); ++rank) kill(rank);
  }

  libdpm::comm::CommunicatorPtr& operator[](int rank) { return communicators_[rank]; }
  libdpm::comm::ProgressEngine& engine(int rank) { return *engines_[rank]; }

  void kill(int rank) {
    if (!has_ended_[rank]) kill_engine(*engines_[rank]);
    has_ended_[rank] = true;
  }

  /// It says goodbye, as a process does in MPI_Finalize.
  void stop(int rank) {
    engines_[rank]->stop();
    has_ended_[rank] = true;
  }

  /// Runs `work` for every process that has not ended.
  void together(const std::function<void(const libdpm::comm::CommunicatorPtr&)>& work) {
    in_parallel(communicators_.size(), [&](int rank) {
      if (!has_ended_[rank]) work(communicators_[rank]);
    });
  }

 private:
  std::vector<std::unique_ptr<libdpm::comm::ProgressEngine>> engines_;
  std::vector<libdpm::comm::CommunicatorPtr> communicators_;
  std::vector<bool> has_ended_;
};
