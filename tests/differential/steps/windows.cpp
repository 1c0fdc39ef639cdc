// One-sided communication: every flavor of window, kind of epoch and access.

#include <cstring>

#include "differential/trial.hpp"

namespace {

#ifdef OPEN_MPI
constexpr int deepest_type = 2;
#else
// MPICH's one-sided calls fail an assertion on some nested types.
constexpr int deepest_type = 1;
#endif

/// Elements, and an operation on them whose result does not depend on the order of the origins.
struct Accumulation {
  explicit Accumulation(Dice& dice) {
    element = dice.pick({MPI_INT, MPI_LONG, MPI_SHORT, MPI_BYTE, MPI_2INT});
    if (element == MPI_2INT) {
      op = dice.pick({MPI_MAXLOC, MPI_MINLOC});
    } else if (element == MPI_INT || element == MPI_LONG) {
      op = dice.pick({MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, MPI_BXOR, MPI_LAND});
    } else {
      op = dice.pick({MPI_BAND, MPI_BOR, MPI_BXOR});
    }
  }

  MPI_Datatype element;
  MPI_Op op;
};

/// A window that holds `count` items of a type on each rank.
class Window {
 public:
  Window(Trial& trial, MPI_Datatype type, int count) : trial_(trial), contents_(trial.region(type, count)) {
    // A displacement cannot be negative, but where the items begin can.
    const MPI_Aint start = static_cast<unsigned char*>(contents_.base()) - contents_.bytes.data();
    const MPI_Aint padding = std::max<MPI_Aint>(-start, 0), size = padding + std::ssize(contents_.bytes);
    const int unit = trial.dice.pick({1, 4, 16});
    open(size, unit);
    memory_ += padding;
    std::memcpy(memory_, contents_.bytes.data(), contents_.bytes.size());
    MPI_Aint own = (padding + start) / unit;
    if (flavor_ == MPI_WIN_FLAVOR_DYNAMIC) MPI_Get_address(memory_ + start, &own);
    start_ = flavor_ == MPI_WIN_FLAVOR_DYNAMIC ? start : start / unit;
    displacements.resize(trial.size);
    MPI_Allgather(&own, 1, MPI_AINT, displacements.data(), 1, MPI_AINT, trial.comm);
  }
  Window(const Window&) = delete;

  ~Window() {
    Trial& trial = trial_;
    if (flavor_ == MPI_WIN_FLAVOR_DYNAMIC) MPI_Win_detach(handle, own_.data());
    CALL(MPI_Win_free(&handle));
  }

  /// The displacement of a rank's bytes before its items, where a single element fits whatever their type.
  MPI_Aint margin(int rank) const { return displacements[rank] - start_; }

  /// Between epochs.
  void note_contents() {
    MPI_Barrier(trial_.comm);
    MPI_Win_lock(MPI_LOCK_SHARED, trial_.rank, 0, handle);
    std::memcpy(contents_.bytes.data(), memory_, contents_.bytes.size());
    MPI_Win_unlock(trial_.rank, handle);
    trial_.note("the window", contents_);
    MPI_Barrier(trial_.comm);
  }

  MPI_Win handle = MPI_WIN_NULL;
  /// Of each rank's first item.
  std::vector<MPI_Aint> displacements;

 private:
  void open(MPI_Aint size, int unit) {
    Trial& trial = trial_;
    flavor_ = trial.dice.pick<int>(
        {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED});
    // The flavor changes no result, and the MPIs are right only in shared memory. Elsewhere Open MPI's
    // compare-and-swap crashes, and MPICH differs from Open MPI and from its own shared windows.
    if (trial.on_native_mpi) flavor_ = MPI_WIN_FLAVOR_SHARED;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "dpm_direct_access", trial.dice.pick({"true", "false"}));
    own_.resize(size);
    memory_ = own_.data();
    trial.outcome("making the window", make(size, unit, info));
    MPI_Info_free(&info);
    MPI_Win_set_errhandler(handle, MPI_ERRORS_RETURN);
    const bool is_dynamic = flavor_ == MPI_WIN_FLAVOR_DYNAMIC;
    trial.note("the flavor is as asked", attribute<int>(MPI_WIN_CREATE_FLAVOR) == flavor_);
    trial.note("the size is as asked", is_dynamic || attribute<MPI_Aint>(MPI_WIN_SIZE) == size);
    trial.note("the unit is as asked", is_dynamic || attribute<int>(MPI_WIN_DISP_UNIT) == unit);
  }

  int make(MPI_Aint size, int unit, MPI_Info info) {
    const MPI_Comm comm = trial_.comm;
    if (flavor_ == MPI_WIN_FLAVOR_CREATE) return MPI_Win_create(memory_, size, unit, info, comm, &handle);
    if (flavor_ == MPI_WIN_FLAVOR_ALLOCATE) return MPI_Win_allocate(size, unit, info, comm, &memory_, &handle);
    if (flavor_ == MPI_WIN_FLAVOR_SHARED) return MPI_Win_allocate_shared(size, unit, info, comm, &memory_, &handle);
    const int code = MPI_Win_create_dynamic(info, comm, &handle);
    return code != MPI_SUCCESS ? code : MPI_Win_attach(handle, memory_, size);
  }

  template <class Value>
  Value attribute(int key) const {
    Value* value = nullptr;
    int is_set = 0;
    MPI_Win_get_attr(handle, key, static_cast<void*>(&value), &is_set);
    return *value;
  }

  Trial& trial_;
  Region contents_;
  int flavor_ = 0;
  MPI_Aint start_ = 0;
  std::vector<unsigned char> own_;
  unsigned char* memory_ = nullptr;
};

/// Runs `access` in an epoch of a random kind, and tells it whether that is passive.
void in_epoch(Trial& trial, MPI_Win win, int target, auto&& access) {
  MPI_Group everyone;
  MPI_Win_get_group(win, &everyone);
  trial.note_group("the window's group", everyone);
  switch (trial.dice.below(4)) {
    case 0:
      CALL(MPI_Win_fence(MPI_MODE_NOPRECEDE, win));
      access(false);
      CALL(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
      break;
    case 1:
      CALL(MPI_Win_post(everyone, 0, win));
      CALL(MPI_Win_start(everyone, 0, win));
      access(false);
      CALL(MPI_Win_complete(win));
      CALL(MPI_Win_wait(win));
      break;
    case 2:
      CALL(MPI_Win_lock(trial.dice.pick<int>({MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE}), target, 0, win));
      access(true);
      CALL(MPI_Win_unlock(target, win));
      break;
    default:
      CALL(MPI_Win_lock_all(0, win));
      access(true);
      CALL(MPI_Win_flush(target, win));
      CALL(MPI_Win_unlock_all(win));
  }
  MPI_Group_free(&everyone);
}

enum class Access { put, get, accumulate, get_accumulate, fetch_and_op, compare_and_swap };

}  // namespace

STEP(windows, 2) {
  if (trial.inter) return;
  Dice& dice = trial.dice;
  const Accumulation arithmetic(dice);
  const MPI_Datatype element = arithmetic.element, type = trial.types.over(element, dice.between(0, deepest_type));
  const int count = std::max(1, trial.roll_count(Bounds(type).size));
  const int elements = count * Bounds(type).size / Bounds(element).size;
  if (elements == 0) return;
  Window window(trial, type, count);
  const MPI_Win win = window.handle;

  for (int epoch = 0; epoch < 4; ++epoch) {
    auto access = static_cast<Access>(dice.below(6));
    if (access == Access::compare_and_swap && element == MPI_2INT) access = Access::fetch_and_op;
    // Only accumulates may meet at one target.
    const int shift = dice.below(trial.size);
    const int target = access == Access::accumulate ? shift : (trial.rank + shift) % trial.size;
    const MPI_Aint at = window.displacements[target];
    const MPI_Aint first = window.margin(target);
    const MPI_Op op = access == Access::accumulate ? arithmetic.op : dice.pick({arithmetic.op, MPI_REPLACE, MPI_NO_OP});

    MPI_Datatype own_type = type;
    int own_count = count;
    if (dice.one_in(2)) {
      MPI_Type_vector(elements, 1, dice.between(1, 2), element, &own_type);
      own_type = trial.types.keep(own_type);
      own_count = 1;
    }
    const bool is_single = access >= Access::fetch_and_op, wants_request = dice.one_in(2);
    Region origin = is_single ? trial.region(element, 1) : trial.region(own_type, own_count);
    Region result = is_single ? trial.region(element, 1) : trial.region(type, count);
    Region expected = trial.region(element, 1);
    void *from = origin.base(), *to = result.base();

    in_epoch(trial, win, target, [&](bool is_passive) {
      MPI_Request request = MPI_REQUEST_NULL;
      const bool requests = is_passive && wants_request;
#define EITHER(plain, requested, ...) \
  (requests ? CALL(requested(__VA_ARGS__, win, &request)) : CALL(plain(__VA_ARGS__, win)))
      switch (access) {
        case Access::put:
          EITHER(MPI_Put, MPI_Rput, from, own_count, own_type, target, at, count, type);
          break;
        case Access::get:
          EITHER(MPI_Get, MPI_Rget, from, own_count, own_type, target, at, count, type);
          break;
        case Access::accumulate:
          EITHER(MPI_Accumulate, MPI_Raccumulate, from, own_count, own_type, target, at, count, type, op);
          break;
        case Access::get_accumulate:
          EITHER(MPI_Get_accumulate, MPI_Rget_accumulate, from, own_count, own_type, to, count, type, target, at, count,
                 type, op);
          break;
        case Access::fetch_and_op:
          CALL(MPI_Fetch_and_op(from, to, element, target, first, op, win));
          break;
        case Access::compare_and_swap:
          // Half of those that can know the value expect it.
          if (requests) CALL(MPI_Get(expected.base(), 1, element, target, first, 1, element, win));
          if (requests) CALL(MPI_Win_flush(target, win));
          CALL(MPI_Compare_and_swap(from, expected.base(), to, element, target, first, win));
      }
      CALL(MPI_Wait(&request, MPI_STATUS_IGNORE));
    });
    trial.note("the origin", origin);
    trial.note("the result", result);
    window.note_contents();
  }
}
