// Collectives that move data.

#include "differential/collective.hpp"

STEP(barrier, 1) {
  MPI_Request request = MPI_REQUEST_NULL;
  const int form = trial.dice.below(3);
  if (form == 0 || trial.on_native_mpi) {
    trial.outcome("barrier", MPI_Barrier(trial.comm));
  } else {
    trial.outcome("barrier", form == 1 ? complete(MPI_Ibarrier(trial.comm, &request), request)
                                       : run_once(PERSISTENT(Barrier)(trial.comm, MPI_INFO_NULL, &request), request));
  }
}

STEP(bcast, 2) {
  const Matched data(trial);
  const Root root(trial);
  Region region = trial.region(data.in.type, data.in_count());
  COLLECTIVE(Bcast, Ibcast, region.base(), data.in_count(), data.in.type, root.argument);
  trial.note("data", region);
}

STEP(gather, 4) {
  const Matched data(trial);
  const Root root(trial);
  const bool all = trial.dice.one_in(2), in_place = roll_in_place(trial) && (all || root.is_me);
  Region out = trial.region(data.out.type, data.out_count());
  Region in = trial.region(data.in.type, data.in_count() * trial.peers);
  void* send = base_or_in_place(out, in_place);
  if (all) {
    COLLECTIVE(Allgather, Iallgather, send, data.out_count(), data.out.type, in.base(), data.in_count(), data.in.type);
  } else {
    COLLECTIVE(Gather, Igather, send, data.out_count(), data.out.type, root.is_me ? in.base() : nullptr,
               data.in_count(), data.in.type, root.argument);
  }
  trial.note("blocks", in);
}

STEP(gather_varied, 4) {
  const Matched data(trial);
  const Root root(trial);
  const bool all = trial.dice.one_in(2), in_place = roll_in_place(trial) && (all || root.is_me);
  const std::vector<int> units = trial.dice.numbers(trial.members, 0, data.units);
  const Varied blocks(data.in, trial.peers, [&](int peer) { return units[trial.first_peer + peer]; });
  const int count = units[trial.id] * data.out.per_unit;
  Region out = trial.region(data.out.type, count), in = trial.region(data.in.type, blocks.total);
  void* send = base_or_in_place(out, in_place);
  if (all) {
    COLLECTIVE(Allgatherv, Iallgatherv, send, count, data.out.type, in.base(), blocks.counts, blocks.places,
               data.in.type);
  } else {
    COLLECTIVE(Gatherv, Igatherv, send, count, data.out.type, in.base(), blocks.counts, blocks.places, data.in.type,
               root.argument);
  }
  trial.note("blocks", in);
}

STEP(scatter, 4) {
  const Matched data(trial);
  const Root root(trial);
  const bool varied = trial.dice.one_in(2), in_place = roll_in_place(trial) && root.is_me;
  const std::vector<int> units = trial.dice.numbers(trial.members, varied ? 0 : data.units, data.units);
  const Varied blocks(data.out, trial.peers, [&](int peer) { return units[trial.first_peer + peer]; });
  const int count = units[trial.id] * data.in.per_unit;
  Region out = trial.region(data.out.type, blocks.total), in = trial.region(data.in.type, count);
  void *send = root.is_me ? out.base() : nullptr, *receive = base_or_in_place(in, in_place);
  if (varied) {
    COLLECTIVE(Scatterv, Iscatterv, send, blocks.counts, blocks.places, data.out.type, receive, count, data.in.type,
               root.argument);
  } else {
    COLLECTIVE(Scatter, Iscatter, send, data.out_count(), data.out.type, receive, count, data.in.type, root.argument);
  }
  trial.note("blocks", out);
  trial.note("block", in);
}

STEP(alltoall, 5) {
  const Matched data(trial);
  const bool in_place = roll_in_place(trial);
  const int form = trial.dice.below(3);
  const std::vector<int> units =
      trial.dice.numbers(trial.members * trial.members, form == 0 ? data.units : 0, data.units);
  const auto between = [&](int from, int to) {
    return in_place ? units[std::min(from, to) * trial.members + std::max(from, to)] : units[from * trial.members + to];
  };
  const Varied to(data.out, trial.peers, [&](int peer) { return between(trial.id, trial.first_peer + peer); });
  const Varied from(data.in, trial.peers, [&](int peer) { return between(trial.first_peer + peer, trial.id); });
  Region out = trial.region(data.out.type, to.total), in = trial.region(data.in.type, from.total);
  void* send = base_or_in_place(out, in_place);
  if (form == 0) {
    COLLECTIVE(Alltoall, Ialltoall, send, data.out_count(), data.out.type, in.base(), data.in_count(), data.in.type);
  } else if (form == 1) {
    COLLECTIVE(Alltoallv, Ialltoallv, send, to.counts, to.places, data.out.type, in.base(), from.counts, from.places,
               data.in.type);
  } else {
    COLLECTIVE(Alltoallw, Ialltoallw, send, to.counts, to.addresses, to.types.data(), in.base(), from.counts,
               from.addresses, from.types.data());
  }
  trial.note("blocks", in);
}

STEP(pack, 1) {
  const Matched data(trial);
  Region out = trial.region(data.out.type, data.out_count()), in = trial.region(data.in.type, data.in_count());
  int size = 0, written = 3, read = 3;
  CALL(MPI_Pack_size(data.out_count(), data.out.type, trial.comm, &size));
  Region packed = trial.region(MPI_BYTE, size + 3);
  CALL(MPI_Pack(out.base(), data.out_count(), data.out.type, packed.base(), size + 3, &written, trial.comm));
  CALL(MPI_Unpack(packed.base(), written, &read, in.base(), data.in_count(), data.in.type, trial.comm));
  trial.note("size and positions", std::vector{size, written, read});
  trial.note("packed", packed);
  trial.note("unpacked", in);
}
