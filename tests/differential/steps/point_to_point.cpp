// Messages between random pairs, in every mode and with every way to receive and to complete.

#include "differential/collective.hpp"

namespace {

struct Message {
  int peer, tag, count;
  MPI_Datatype type;
  /// Picks the call that handles it.
  int way;
  Region region;
};

/// A message may end inside an item of the receiver's, but MPICH then reports it as truncated.
int shortfall([[maybe_unused]] const Matched& data) {
#ifdef OPEN_MPI
  return 1;
#else
  return data.out.per_unit;
#endif
}

/// This process's part in some random messages. Each has its own tag, so wildcards leave no choice.
struct Traffic {
  explicit Traffic(Trial& trial) {
    Dice& dice = trial.dice;
    const int first_tag = dice.below(30'000);
    for (int tag = first_tag, end = tag + dice.between(1, 8); tag < end; ++tag) {
      const Matched data(trial);
      const int from = dice.below(trial.members), to = dice.below(trial.members);
      const int send_way = dice.below(1000), receive_way = dice.below(1000), wildcard = dice.below(4);
      const int sent = std::max(0, data.out_count() - dice.below(2) * shortfall(data)),
                room = data.in_count() + dice.below(3);
      const auto is_peer = [&](int id) { return id >= trial.first_peer && id < trial.first_peer + trial.peers; };
      if (from == trial.id && is_peer(to)) {
        sends.push_back({to - trial.first_peer, tag, sent, data.out.type, send_way, trial.region(data.out.type, sent)});
      }
      if (to == trial.id && is_peer(from)) {
        receives.push_back({wildcard == 0 ? MPI_ANY_SOURCE : from - trial.first_peer, wildcard == 1 ? MPI_ANY_TAG : tag,
                            room, data.in.type, receive_way, trial.region(data.in.type, room)});
      }
    }
  }

  std::vector<Message> sends, receives;
};

/// Room for buffered sends, for as long as it lasts.
class Attached {
 public:
  explicit Attached(const Traffic& traffic) {
    std::size_t size = MPI_BSEND_OVERHEAD;
    for (const Message& message : traffic.sends)
      size += message.count * Bounds(message.type).size + 2 * MPI_BSEND_OVERHEAD;
    memory_.resize(size + 4096);
    MPI_Buffer_attach(memory_.data(), memory_.size());
  }
  Attached(const Attached&) = delete;
  ~Attached() {
    void* memory = nullptr;
    int size = 0;
    MPI_Buffer_detach(&memory, &size);
  }

 private:
  std::vector<char> memory_;
};

/// Completes all requests through one family of calls, and returns the statuses in the order of the requests.
std::vector<MPI_Status> complete_all(Trial& trial, std::vector<MPI_Request>& requests) {
  const int way = trial.dice.below(8);
  const int count = requests.size();
  std::vector<MPI_Status> statuses(count + 1), some(count + 1);
  std::vector<int> indices(count + 1);
  int code = MPI_SUCCESS;
  for (int done = 0; done < count && code == MPI_SUCCESS;) {
    int found = 1;
    std::iota(indices.begin(), indices.end(), way < 2 ? 0 : done);
    if (way == 0) code = MPI_Waitall(found = count, requests.data(), some.data());
    if (way == 1) code = MPI_Testall(count, requests.data(), &found, some.data()), found *= count;
    if (way == 2) code = MPI_Wait(&requests[done], some.data());
    if (way == 3) code = MPI_Test(&requests[done], &found, some.data());
    if (way == 4) code = MPI_Waitany(count, requests.data(), indices.data(), some.data());
    if (way == 5) code = MPI_Testany(count, requests.data(), indices.data(), &found, some.data());
    if (way == 6) code = MPI_Waitsome(count, requests.data(), &found, indices.data(), some.data());
    if (way == 7) code = MPI_Testsome(count, requests.data(), &found, indices.data(), some.data());
    for (int index = 0; index < found; ++index, ++done) statuses.at(indices[index]) = some[index];
  }
  trial.outcome("completion", code);
  for (MPI_Request& request : requests) {
    trial.note("the request is persistent", request != MPI_REQUEST_NULL ? 1 : 0);
    if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
  }
  return statuses;
}

MPI_Status receive_now(Trial& trial, Message& message) {
  auto& [peer, tag, count, type, way, region] = message;
  MPI_Status status{};
  MPI_Message matched = MPI_MESSAGE_NULL;
  int found = 0;
  if (way % 5 == 1) MPI_Probe(peer, tag, trial.comm, &status);
  if (way % 5 == 2) MPI_Mprobe(peer, tag, trial.comm, &matched, &status);
  while (way % 5 == 3 && found == 0) MPI_Iprobe(peer, tag, trial.comm, &found, &status);
  while (way % 5 == 4 && found == 0) MPI_Improbe(peer, tag, trial.comm, &found, &matched, &status);
  if (way % 5 != 0) trial.note("probe", status, type);
  if (matched == MPI_MESSAGE_NULL) {
    CALL(MPI_Recv(region.base(), count, type, peer, tag, trial.comm, &status));
  } else if (way % 2 == 0) {
    CALL(MPI_Mrecv(region.base(), count, type, &matched, &status));
  } else {
    MPI_Request request = MPI_REQUEST_NULL;
    CALL(MPI_Imrecv(region.base(), count, type, &matched, &request));
    CALL(MPI_Wait(&request, &status));
  }
  return status;
}

/// No process goes on while another's wildcard could take its next message. Twice, since a barrier on an
/// intercommunicator waits only for the other group.
void settle(Trial& trial) {
  for (int time = 0; time < (trial.inter ? 2 : 1); ++time) MPI_Barrier(trial.comm);
}

}  // namespace

STEP(receives_first, 5) {
  Traffic traffic(trial);
  const Attached room(traffic);
  std::vector<MPI_Request> requests;
  for (auto& [peer, tag, count, type, way, region] : traffic.receives) {
    MPI_Request& request = requests.emplace_back();
    CALL((way % 3 == 0 ? MPI_Recv_init : MPI_Irecv)(region.base(), count, type, peer, tag, trial.comm, &request));
    if (way % 3 == 0) CALL(MPI_Start(&request));
  }
  settle(trial);
  constexpr decltype(&MPI_Send) modes[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
  for (auto& [peer, tag, count, type, way, region] : traffic.sends) {
    CALL(modes[way % 4](region.base(), count, type, peer, tag, trial.comm));
  }
  const std::vector<MPI_Status> statuses = complete_all(trial, requests);
  for (std::size_t index = 0; index < requests.size(); ++index) {
    trial.note("status", statuses[index], traffic.receives[index].type);
    trial.note("message", traffic.receives[index].region);
  }
  settle(trial);
}

STEP(sends_first, 5) {
  Traffic traffic(trial);
  const Attached room(traffic);
  std::vector<MPI_Request> requests;
  constexpr decltype(&MPI_Isend) modes[] = {MPI_Isend,     MPI_Issend,     MPI_Ibsend,
                                            MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init};
  for (auto& [peer, tag, count, type, way, region] : traffic.sends) {
    CALL(modes[way % 6](region.base(), count, type, peer, tag, trial.comm, &requests.emplace_back()));
    if (way % 6 >= 3) CALL(MPI_Startall(1, &requests.back()));
  }
  for (Message& message : traffic.receives) {
    trial.note("status", receive_now(trial, message), message.type);
    trial.note("message", message.region);
  }
  complete_all(trial, requests);
  settle(trial);
}

STEP(shift, 2) {
  const Matched data(trial);
  const int step = trial.inter ? 0 : trial.dice.below(3);
  const auto or_null = [&](int rank) { return rank >= 0 && rank < trial.peers ? rank : MPI_PROC_NULL; };
  const int to = or_null(trial.rank + step), from = or_null(trial.rank - step);
  Region out = trial.region(data.out.type, data.out_count()), in = trial.region(data.in.type, data.in_count());
  MPI_Status status{};
  if (trial.dice.one_in(2)) {
    CALL(MPI_Sendrecv_replace(in.base(), data.in_count(), data.in.type, to, 1, from, 1, trial.comm, &status));
  } else {
    CALL(MPI_Sendrecv(out.base(), data.out_count(), data.out.type, to, 1, in.base(), data.in_count(), data.in.type,
                      from, 1, trial.comm, &status));
  }
  trial.note("status", status, data.in.type);
  trial.note("message", in);
}

STEP(cancel, 1) {
  int unused = 0, cancelled = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status{};
  CALL(MPI_Irecv(&unused, 1, MPI_INT, trial.dice.pick<int>({0, MPI_ANY_SOURCE}), 32'000, trial.comm, &request));
  CALL(MPI_Cancel(&request));
  CALL(MPI_Wait(&request, &status));
  MPI_Test_cancelled(&status, &cancelled);
  trial.note("cancelled", cancelled);
}

STEP(truncate_message, 1) {
  if (trial.rank >= trial.peers) return;
  const int count = trial.dice.between(2, 50);
  Region out = trial.region(MPI_INT, count), in = trial.region(MPI_INT, count);
  MPI_Request request = MPI_REQUEST_NULL;
  CALL(MPI_Isend(out.base(), count, MPI_INT, trial.rank, 2, trial.comm, &request));
  CALL(MPI_Recv(in.base(), count - 1, MPI_INT, trial.rank, 2, trial.comm, MPI_STATUS_IGNORE));
  CALL(MPI_Wait(&request, MPI_STATUS_IGNORE));
}
