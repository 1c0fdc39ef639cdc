#pragma once

// What the steps with collectives share.

#include "differential/trial.hpp"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#if MPI_VERSION >= 4
#define PERSISTENT(name) MPI_##name##_init
#define LARGE(function) function##_c
#define LARGE_PERSISTENT(name) MPI_##name##_init_c
#else
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#define PERSISTENT(name) MPIX_##name##_init
#else
#define PERSISTENT(name) MPI_##name##_init
#endif
#define LARGE(function) function
#define LARGE_PERSISTENT(name) PERSISTENT(name)
#endif

/// Calls a collective in a random one of its forms. The native MPI always takes the blocking one, which is its best
/// tested, with large counts if it has them: MPICH's MPI_Neighbor_alltoallw misreads the small ones.
#define COLLECTIVE(name, nonblocking, ...)                                                                  \
  trial.outcome("MPI_" #name, [&] {                                                                         \
    MPI_Request request = MPI_REQUEST_NULL;                                                                 \
    const int form = trial.dice.below(6);                                                                   \
    switch (trial.on_native_mpi ? 1 : form) {                                                               \
      case 0:                                                                                               \
        return MPI_##name(__VA_ARGS__, trial.comm);                                                         \
      case 1:                                                                                               \
        return LARGE(MPI_##name)(__VA_ARGS__, trial.comm);                                                  \
      case 2:                                                                                               \
        return complete(MPI_##nonblocking(__VA_ARGS__, trial.comm, &request), request);                     \
      case 3:                                                                                               \
        return complete(LARGE(MPI_##nonblocking)(__VA_ARGS__, trial.comm, &request), request);              \
      case 4:                                                                                               \
        return run_once(PERSISTENT(name)(__VA_ARGS__, trial.comm, MPI_INFO_NULL, &request), request);       \
      default:                                                                                              \
        return run_once(LARGE_PERSISTENT(name)(__VA_ARGS__, trial.comm, MPI_INFO_NULL, &request), request); \
    }                                                                                                       \
  }())

inline int complete(int code, MPI_Request& request) {
  return code != MPI_SUCCESS ? code : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

inline int run_once(int code, MPI_Request& request) {
  if (code != MPI_SUCCESS) return code;
  code = complete(MPI_Start(&request), request);
  MPI_Request_free(&request);
  return code;
}

/// An array of counts or displacements, of whichever width a call takes.
class Numbers {
 public:
  void add(long value) {
    narrow_.push_back(static_cast<int>(value));
    wide_.push_back(value);
    widest_.push_back(value);
  }
  int operator[](int index) const { return narrow_[index]; }
  operator const int*() const { return narrow_.data(); }
  operator const long*() const { return wide_.data(); }
  operator const long long*() const { return widest_.data(); }

 private:
  std::vector<int> narrow_;
  std::vector<long> wide_;
  std::vector<long long> widest_;
};

/// One side of a transfer: `per_unit` items of `type` make a unit.
struct Side {
  MPI_Datatype type;
  int per_unit;
};

/// Two types whose units have the same signature, and a number of units.
struct Matched {
  explicit Matched(Trial& trial) {
    MPI_Datatype leaf = trial.types.predefined();
#ifdef MPICH
    // It reports a message as truncated if it had to cut it inside a pair.
    if (leaf == MPI_SHORT_INT || leaf == MPI_DOUBLE_INT) leaf = MPI_FLOAT;
#endif
    out.type = trial.types.over(leaf, trial.dice.below(3));
    in.type = trial.types.over(leaf, trial.dice.below(3));
    if (std::lcm(Bounds(out.type).size, Bounds(in.type).size) > 4000) in.type = leaf;
    // On an intercommunicator, both MPIs apply one side's counts to the other's type.
    if (trial.inter) in.type = out.type;
    const int unit = std::lcm(Bounds(out.type).size, Bounds(in.type).size);
    out.per_unit = unit / Bounds(out.type).size;
    in.per_unit = unit / Bounds(in.type).size;
    units = trial.roll_count(std::max(Bounds(out.type).extent * out.per_unit, Bounds(in.type).extent * in.per_unit));
  }

  int out_count() const { return units * out.per_unit; }
  int in_count() const { return units * in.per_unit; }

  Side out, in;
  int units;
};

/// Blocks of different sizes, laid out last first with gaps between them. `units` gives the size of each.
struct Varied {
  Varied(Side side, int blocks, auto units) : types(blocks + 1, side.type) {
    for (int block = 0; block < blocks; ++block) total += units(block) * side.per_unit + 1;
    long place = total;
    for (int block = 0; block < blocks; ++block) {
      counts.add(units(block) * side.per_unit);
      places.add(place -= counts[block] + 1);
      addresses.add(place * Bounds(side.type).extent);
    }
    // MPIs refuse a null array, even for no blocks.
    for (Numbers* numbers : {&counts, &places, &addresses}) numbers->add(0);
  }

  Numbers counts, places, addresses;
  std::vector<MPI_Datatype> types;
  long total = 0;
};

struct Root {
  explicit Root(Trial& trial) {
    const int id = trial.dice.below(trial.members);
    is_me = id == trial.id;
    is_peer = id >= trial.first_peer && id < trial.first_peer + trial.peers;
    argument = is_peer ? id - trial.first_peer : is_me ? MPI_ROOT : MPI_PROC_NULL;
  }

  int argument;
  bool is_me, is_peer;
};

inline bool roll_in_place(Trial& trial) { return trial.dice.one_in(3) && !trial.inter; }
inline void* base_or_in_place(Region& region, bool in_place) { return in_place ? MPI_IN_PLACE : region.base(); }
