#pragma once

#include <list>
#include <map>
#include <optional>

#include "rte/net/listener.hpp"
#include "rte/net/stream.hpp"
#include "rte/process/process.hpp"
#include "rte/startup/check_in.hpp"

namespace libdpm::rte {

/// The processes of one job's ranks on this host: those that it starts, and the ranks behind them if they are wrappers
/// (see rte/startup/check_in.hpp). A rank has ended when both have. Destroying this kills them.
class RankProcesses {
 public:
  /// No callback may destroy this object. All but the first two may be empty.
  struct Events {
    /// Once for each rank. The status is the wrapper's, unless the rank has outlived that and its own is known.
    std::function<void(int rank, int wait_status)> ended;
    /// Gives the socket over which a rank that checks in is to speak PMI, or none.
    std::function<Descriptor(int rank)> checked_in;
    std::function<void(int rank)> finalized;
    /// The rank has gone without finalizing, and its wrapper runs on.
    std::function<void(int rank)> lost;
    std::function<void(int rank, int exit_code)> aborted;
  };

  RankProcesses(Loop& loop, Reaper& reaper, CheckIn check_in, Events events);
  RankProcesses(const RankProcesses&) = delete;
  ~RankProcesses();

  /// As ProcessGroup::start.
  pid_t start(int rank, Command command);
  void signal(int number);
  /// Kills one rank and its wrapper, unless they have ended.
  void kill(int rank);
  void release() { group_.release(); }

  /// The rank has called MPI_Init, whether it has checked in or not.
  void joined(int rank);
  /// Every rank is through MPI_Init. Closes the descriptors that the job as a whole can now do without.
  void spare_descriptors();

 private:
  struct Caller {
    std::optional<Stream> connection;
    pid_t pid = 0;
    std::optional<int> rank;
  };

  struct Rank {
    pid_t started = 0;
    std::optional<int> wait_status;
    /// What its environment has under check_in_variable.
    std::string address;
    /// A spawn waits for it, so a wrapper that returns must have left it running.
    bool is_expected = false;
    bool has_finalized = false;
    /// Until it is known to have ended.
    pid_t checked_in = 0;
    /// How many searches in a row have found nothing that could become this rank.
    int vain_searches = 0;
  };

  void admit(Descriptor socket);
  void hear(Caller& caller, ByteView bytes);
  void hear_last_words(int number, ByteView bytes);
  void hang_up(std::list<Caller>::iterator caller);
  void drain(int number);
  void started_process_ended(int number, int wait_status);
  void end(int number, int wait_status);
  void search_for_expected();

  Loop& loop_;
  Reaper& reaper_;
  const CheckIn check_in_;
  const Events events_;
  ProcessGroup group_;
  std::string socket_name_;
  std::optional<Listener> listener_;
  std::list<Caller> callers_;
  /// Those that have not ended.
  std::map<int, Rank> ranks_;
  Timer search_;
  bool is_killed_ = false;
};

}  // namespace libdpm::rte
