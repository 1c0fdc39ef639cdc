// Collectives that combine data.

#include "differential/collective.hpp"

namespace {

/// Two bytes stand for the map x -> a x + b. Composing them is associative, and does not commute.
void compose(void* in, void* inout, int* count, MPI_Datatype* type) {
  const Bounds bounds(*type);
  for (MPI_Aint at = 0; at < *count * bounds.extent; at += bounds.extent) {
    const auto* left = static_cast<unsigned char*>(in) + at;
    auto* right = static_cast<unsigned char*>(inout) + at;
    const MPI_Aint b = bounds.true_extent - 1;
    right[b] = (left[0] | 1) * right[b] + left[b];
    right[0] = (left[0] | 1) * (right[0] | 1);
  }
}

/// A type and an operation whose result does not depend on how the operands are bracketed.
struct Arithmetic {
  explicit Arithmetic(Trial& trial) {
    Dice& dice = trial.dice;
    switch (dice.below(5)) {
      case 0:
        // Open MPI's vectorised sums of narrower integers saturate.
        type = dice.pick({MPI_INT, MPI_UNSIGNED, MPI_LONG, MPI_UINT64_T});
        op = dice.pick({MPI_SUM, MPI_PROD, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR});
        break;
      case 1:
        type = dice.pick({MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG_LONG});
        op = dice.pick({MPI_MAX, MPI_MIN});
        break;
      case 2:
        type = dice.pick({MPI_2INT, MPI_SHORT_INT, MPI_LONG_INT});
        op = dice.pick({MPI_MAXLOC, MPI_MINLOC});
        break;
      default:
        MPI_Type_vector(2, 1, dice.pick({1, 3}), MPI_BYTE, &type);
        trial.types.keep(type);
        MPI_Op_create(compose, 0, &op);
        is_users = true;
    }
  }
  Arithmetic(const Arithmetic&) = delete;
  ~Arithmetic() {
    if (is_users) MPI_Op_free(&op);
  }

  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Op op = MPI_OP_NULL;
  bool is_users = false;
};

/// Only the items themselves: in place, the rest of the buffer is undefined, and MPIs copy the padding of pairs.
void note_result(Trial& trial, Region& region, int count, MPI_Datatype type) {
  const int size = count * Bounds(type).size;
  Region packed(MPI_BYTE, size, 0);
  int position = 0;
  MPI_Pack(region.base(), count, type, packed.base(), size, &position, MPI_COMM_SELF);
  trial.note("result", packed);
}

}  // namespace

STEP(reduce, 8) {
  const Arithmetic with(trial);
  const Root root(trial);
  const int count = trial.roll_count(Bounds(with.type).size), form = trial.dice.below(trial.inter ? 2 : 4);

  const bool in_place = roll_in_place(trial) && (form != 0 || root.is_me);
  Region out = trial.region(with.type, count), in = trial.region(with.type, count);
  // The native MPI gets a copy instead: MPICH crashes on a large reduction in place unless the root is rank 0.
  Region copy = in;
  void* send = in_place && trial.on_native_mpi ? copy.base() : base_or_in_place(out, in_place);
  if (form == 0) {
    COLLECTIVE(Reduce, Ireduce, send, in.base(), count, with.type, with.op, root.argument);
  } else if (form == 1) {
    COLLECTIVE(Allreduce, Iallreduce, send, in.base(), count, with.type, with.op);
  } else if (form == 2) {
    COLLECTIVE(Scan, Iscan, send, in.base(), count, with.type, with.op);
  } else {
    COLLECTIVE(Exscan, Iexscan, send, in.base(), count, with.type, with.op);
    if (trial.rank == 0) return;
  }
  note_result(trial, in, count, with.type);
}

STEP(reduce_scatter, 4) {
  Arithmetic with(trial);
#ifdef MPICH
  // Between two groups it ends with a scatter, which reports a long message of padded pairs as truncated.
  if (trial.inter && (with.type == MPI_SHORT_INT || with.type == MPI_LONG_INT)) with.type = MPI_2INT;
#endif
  const bool in_place = roll_in_place(trial), varied = trial.dice.one_in(2);
  const int share = trial.roll_count(Bounds(with.type).size * trial.members) * (trial.inter ? trial.peers : 1);
  Numbers counts;
  for (int rank = 0; rank < trial.size; ++rank) {
    const bool has_partner = varied && (rank ^ 1) < trial.size;
    counts.add(!has_partner ? share : rank % 2 == 0 ? share / 3 : 2 * share - share / 3);
  }
  Region out = trial.region(with.type, share * trial.size), in = out;
  void* send = base_or_in_place(out, in_place && !trial.on_native_mpi);
  if (varied) {
    COLLECTIVE(Reduce_scatter, Ireduce_scatter, send, in.base(), counts, with.type, with.op);
  } else {
    COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, send, in.base(), share, with.type, with.op);
  }
  note_result(trial, in, counts[trial.rank], with.type);
}
