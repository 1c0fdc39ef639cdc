// The ranks of a native communicator learn how to reach each other, through the native MPI.

#include "comm/construct/side.hpp"
#include "comm/engine/overlay.hpp"
#include "comm/native/native_mpi.hpp"
#include "comm/native/world.hpp"
#include "comm/run/steps.hpp"
#include "rte/base/codec.hpp"

namespace libdpm::comm {
namespace {

/// What each rank has to tell. It travels in a slot of fixed size, whose first byte is 0 unless there is a problem.
struct Entry {
  bool has_problem = false;
  std::int32_t rank = 0;
  Error problem;
  ContextId context;
  BusinessCard card;

  void serialize(auto& archive) { archive(has_problem, rank, problem, context, card); }
};

constexpr int slot_size = card_slot_size + 64;

Bytes own_slot(ProgressEngine* engine, int rank, const Problem& problem) {
  Entry entry{.rank = rank};
  if (problem) {
    entry.has_problem = true;
    entry.problem = {problem->failure(), std::string(problem->what()).substr(0, 200)};
  } else {
    entry.context = engine->new_context_id();
    entry.card = engine->network().own_card();
  }
  Bytes slot = rte::encode(entry);
  slot.resize(slot_size);
  return slot;
}

/// Throws the problem in it.
Entry read_slot(ByteView slots, std::size_t index, int own_rank) {
  auto entry = rte::decode<Entry>(slots.subspan(index * slot_size, slot_size));
  if (!entry.has_problem) return entry;
  if (entry.rank == own_rank) throw Error(entry.problem);
  fail(entry.problem.failure(), "on rank {}: {}", entry.rank, entry.problem.what());
}

/// The reduction that keeps the first slot with a problem, or else the first of all.
void keep_first(void* earlier, void* later, int* count, MPI_Datatype*) {
  for (int offset = 0; offset < *count * slot_size; offset += slot_size) {
    const char* const first = static_cast<const char*>(earlier) + offset;
    char* const second = static_cast<char*>(later) + offset;
    if (*first != 0 || *second == 0) std::memcpy(second, first, slot_size);
  }
}

MPI_Request start_reduction(const Bytes& slot, Bytes& result, MPI_Comm communicator) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Op operation = MPI_OP_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  NATIVE_CALL(MPI_Type_contiguous, slot_size, MPI_BYTE, &type);
  NATIVE_CALL(MPI_Type_commit, &type);
  NATIVE_CALL(MPI_Op_create, keep_first, 0, &operation);
  NATIVE_CALL(MPI_Iallreduce, slot.data(), result.data(), 1, type, operation, communicator, &request);
  NATIVE_CALL(MPI_Op_free, &operation);
  NATIVE_CALL(MPI_Type_free, &type);
  return request;
}

/// A process's business card never changes, so it does not matter if calls on several threads take each other's
/// messages.
Task<Bytes> swap_with_neighbours(const Group& members, int rank, const Bytes& slot) {
  const std::vector<int> neighbours = ring_neighbours(rank, members.size());
  Bytes slots(neighbours.size() * slot_size);
  std::vector<MPI_Request> requests(2 * neighbours.size());
  for (std::size_t index = 0; index < neighbours.size(); ++index) {
    const int other = members.at(neighbours[index]).rank;
    NATIVE_CALL(MPI_Irecv, &slots[index * slot_size], slot_size, MPI_BYTE, other, 0, world().copy,
                &requests[2 * index]);
    NATIVE_CALL(MPI_Isend, slot.data(), slot_size, MPI_BYTE, other, 0, world().copy, &requests[2 * index + 1]);
  }
  for (const MPI_Request request : requests) co_await native_request(request);
  co_return slots;
}

}  // namespace

Task<ExchangedAddresses> exchange_addresses(ProgressEngine* engine, MPI_Comm native_communicator, Problem problem) {
  const Group members = members_of_communicator(native_communicator);
  const int rank = members.rank_of(world().self).value();
  const Bytes slot = own_slot(engine, rank, problem);
  Bytes slots = slot;
  MemberList member_list{members.runs()};
  if (members.size() > largest_open_side) {
    co_await native_request(start_reduction(slot, slots, native_communicator));
    member_list.rings.push_back({members.runs()});
  } else if (members.size() > 1) {
    slots.resize(members.size() * slot_size);
    MPI_Request request = MPI_REQUEST_NULL;
    NATIVE_CALL(MPI_Iallgather, slot.data(), slot_size, MPI_BYTE, slots.data(), slot_size, MPI_BYTE,
                native_communicator, &request);
    co_await native_request(request);
  }
  const ContextId context = read_slot(slots, 0, rank).context;
  if (!member_list.rings.empty()) {
    member_list.rings.front().guide = read_slot(slot, 0, rank).card;
    slots = co_await swap_with_neighbours(members, rank, slot);
  }
  for (std::size_t index = 0; index < slots.size() / slot_size; ++index) {
    member_list.cards.push_back(read_slot(slots, index, rank).card);
  }
  const ExchangedAddresses exchanged{learn(*engine, member_list), context};
  co_return exchanged;
}

Task<Side> gather_side(ProgressEngine* engine, MPI_Comm native_communicator, Problem problem) {
  ExchangedAddresses exchanged = co_await exchange_addresses(engine, native_communicator, std::move(problem));
  auto own = std::make_shared<Communicator>(*engine, exchanged.context, std::move(exchanged.members));
  const Side side{own, own->next_scope()};
  co_return side;
}

}  // namespace libdpm::comm
