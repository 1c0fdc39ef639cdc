#include "comm/construct/side.hpp"

#include <list>
#include <mutex>

#include "comm/host/host.hpp"
#include "comm/host/world.hpp"
#include "comm/run/steps.hpp"
#include "comm/transport/switchboard.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

/// What each rank of a host communicator tells the others, in a slot of fixed size.
struct Entry {
  Problem problem;
  ContextId context;
  Contact contact;

  void serialize(auto& archive) { archive(problem, context, contact); }
};

constexpr std::size_t slot_size = 320;

struct Verdict {
  Problem problem;
  Meeting meeting;

  void serialize(auto& archive) { archive(problem, meeting); }
};

Bytes own_slot(Problem problem) {
  Entry entry;
  try {
    if (problem) throw Error(*problem);
    require_engine();
    entry.context = engine().new_context_id();
    entry.contact = engine().network().switchboard().own_contact();
  } catch (const Error& error) {
    entry.problem.emplace(error.failure(), std::string(error.what()).substr(0, 200));
  }
  Bytes slot = rte::encode(entry);
  slot.resize(slot_size);
  return slot;
}

/// A barrier on each new intercommunicator, which a rank enters once it watches every job in it.
class Greetings {
 public:
  void start(Communicator& inter) {
    const std::lock_guard lock(mutex_);
    forget_complete();
    barriers_.emplace_back(barrier(inter.whole_shape())).start(inter.next_whole_scope());
  }

  bool are_complete() {
    const std::lock_guard lock(mutex_);
    forget_complete();
    return barriers_.empty();
  }

 private:
  void forget_complete() {
    barriers_.remove_if([](Collective& collective) { return collective.is_complete(); });
  }

  std::mutex mutex_;
  std::list<Collective> barriers_;
};

// Never destroyed, as the helper may still be running them when the program exits.
Greetings& greetings() {
  static auto* const instance = new Greetings;
  return *instance;
}

}  // namespace

Task<Side> gather_side(CommunicatorPtr communicator, Problem problem) {
  try {
    require_engine();
  } catch (const Error& error) {
    if (!problem) problem = error;
  }
  // A communicator of its own keeps the call going if the program frees or uses the original meanwhile.
  CommunicatorPtr own = co_await duplicate(std::move(communicator), std::move(problem));
  const Side side{own, own->next_scope()};
  co_return side;
}

Task<Side> gather_side(MPI_Comm host_communicator, Problem problem) {
  const Group members = members_of_communicator(host_communicator);
  const Bytes slot = own_slot(std::move(problem));
  Bytes slots = slot;
  if (members.size() > 1) {
    slots.resize(members.size() * slot_size);
    MPI_Request request = MPI_REQUEST_NULL;
    HOST_CALL(MPI_Iallgather, slot.data(), slot_size, MPI_BYTE, slots.data(), slot_size, MPI_BYTE, host_communicator,
              &request);
    co_await host_request(request);
  }

  Roster roster{members.runs()};
  ContextId context;
  for (int rank = 0; rank < members.size(); ++rank) {
    const auto entry = rte::decode<Entry>(ByteView(slots).subspan(rank * slot_size, slot_size));
    if (entry.problem && members.at(rank) == world().self) throw Error(*entry.problem);
    if (entry.problem) fail(entry.problem->failure(), "on rank {}: {}", rank, entry.problem->what());
    if (rank == 0) context = entry.context;
    roster.contacts.push_back(entry.contact);
  }
  auto own = std::make_shared<Communicator>(context, learn(roster));
  const Side side{own, own->next_scope()};
  co_return side;
}

Task<Joined> join_sides(Side side, int root, std::function<Task<Meeting>(Roster own)> meet) {
  const Communicator& local = *side.communicator;
  Verdict verdict;
  if (local.rank() == root) {
    try {
      verdict.meeting = co_await meet(roster_of(local.local_group()));
    } catch (const Error& error) {
      verdict.problem = error;
    }
  }
  if (local.size() > 1) {
    const Bytes shared = co_await broadcast(local.shape(), side.scope, root, rte::encode(verdict));
    verdict = rte::decode<Verdict>(shared);
  }
  if (verdict.problem) throw Error(*verdict.problem);

  Joined joined;
  joined.notes = std::move(verdict.meeting.notes);
  if (verdict.meeting.others.runs.empty()) co_return joined;
  joined.inter =
      std::make_shared<Communicator>(verdict.meeting.context, local.local_group(), learn(verdict.meeting.others));
  co_await until([&] {
    const Locked locked(engine().monitor());
    return joined.inter->context().is_watching();
  });
  greetings().start(*joined.inter);
  rte::trace("joined a group of {} led by {}", joined.inter->remote_group().size(),
             to_string(joined.inter->remote_group().at(0)));
  co_return joined;
}

bool are_all_sides_watching() { return greetings().are_complete(); }

}  // namespace libdpm::comm
