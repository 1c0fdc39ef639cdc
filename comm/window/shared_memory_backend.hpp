#pragma once

#include <vector>

#include "comm/engine/wait.hpp"
#include "comm/window/backend.hpp"
#include "comm/window/mailbox.hpp"
#include "comm/window/members.hpp"
#include "comm/window/remote_memory.hpp"
#include "comm/window/shared_lock.hpp"

namespace libdpm::comm::rma {

/// The backend of a window on one host. The origin can do all the work, so each access is complete when its call
/// returns, whatever the target is doing.
class SharedMemoryBackend final : public Backend, private Poller {
 public:
  /// What the others need of a rank. It lies in shared memory, and begins as zeros.
  struct RankState {
    /// MPI_Win_lock's.
    alignas(64) SharedLock epoch;
    std::atomic<std::int32_t> waiting_writers;
    /// Held around each portion of an update, and around the list of regions.
    alignas(64) SharedLock guard;
    Extent region_list;
    alignas(64) std::atomic<std::uint64_t> edition;
    /// The rank has freed the window, which it does without waiting for the others once a job has failed.
    std::atomic<bool> is_vacated;
    /// Only the first rank's is used. It counts the ranks that have entered any barrier.
    alignas(64) std::atomic<std::uint64_t> arrivals;
    Mailbox mailbox;
  };

  /// With no `processes`, every place is mapped in this process. Otherwise only its own rank's are.
  SharedMemoryBackend(const Members& members, RankState* states, std::vector<pid_t> processes);
  ~SharedMemoryBackend() override;

  void put(int target, const Place& place, const Buffer& data) override;
  void get(int target, const Place& place, const Buffer& data) override;
  void update(int target, const Place& place, const Update& update) override;

  /// For a counter or a flag in this process's mapping. False if it has another size, or another update is at work.
  bool fetch_and_op_at_once(int target, std::span<std::byte> value, Kernel kernel, const void* operand, void* result) {
    if (value.size() == 4) return fetch_and_op_at_once<4>(target, value.data(), kernel, operand, result);
    return value.size() == 8 && fetch_and_op_at_once<8>(target, value.data(), kernel, operand, result);
  }

  void flush(int /*target*/, Completion completion) override {
    if (completion == Completion::at_target) std::atomic_thread_fence(std::memory_order_seq_cst);
    // A program may poll a window in a loop, for a process that needs this core or the native MPI's progress.
    const unsigned flushes = flushes_.load(std::memory_order_relaxed) + 1;
    flushes_.store(flushes, std::memory_order_relaxed);
    if (flushes % 32 == 0) make_progress(&members_.engine());
  }
  void sync() override { flush(any, Completion::at_target); }
  void barrier() override;
  Mark mark() override { return 0; }
  bool has_passed(int, Mark) override { return true; }

  void lock(int target, Hold hold) override;
  void unlock(int target, Hold hold) override;

  void attach(Extent region) override;
  void detach(std::uint64_t address) override;
  Regions regions_of(int target) override;
  std::uint64_t edition_of(int target) override { return states_[target].edition; }

 private:
  class Guard;

  template <std::size_t Size>
  bool fetch_and_op_at_once(int target, std::byte* value, Kernel kernel, const void* operand, void* result) {
    SharedLock& guard = states_[target].guard;
    if (!guard.try_exclusive()) return false;
    // The result may be the operand's buffer.
    std::byte old[Size];
    std::memcpy(old, value, Size);
    kernel(value, static_cast<const std::byte*>(operand), value, Size);
    guard.release_exclusive();
    std::memcpy(result, old, Size);
    return true;
  }

  RankState& own_state() { return states_[members_.rank()]; }
  bool is_mapped(int target) const { return processes_.empty() || target == members_.rank(); }
  /// Calls `copy` with the target's RemoteMemory. Throws unless the process is still the target's, and its memory still
  /// the window's.
  void reach(int target, auto&& copy) const;

  bool poll() override { return own_state().mailbox.serve(); }
  /// Whether the target has done it. `result` is empty or as large as the portion.
  bool hand_over(int target, const Portion& portion, Change change, const Buffer& operand, const Buffer& result);
  void read(int target, const Portion& portion, std::byte* out);
  void write(int target, const Portion& portion, const std::byte* in);

  void acquire(auto&& attempt) const;
  void lock_exclusive(RankState& seat);
  void lock_shared(RankState& seat);
  bool try_lock_all();
  void list_regions();

  const Members& members_;
  RankState* states_;
  std::vector<pid_t> processes_;
  /// By target: each offer that it ignores doubles the number of accesses that do without one.
  struct Backoff {
    std::atomic<std::uint8_t> length;
    std::atomic<std::uint8_t> left;
  };
  std::vector<Backoff> backoffs_;
  Regions regions_;
  std::uint64_t barriers_ = 0;
  std::atomic<unsigned> flushes_{0};
};

}  // namespace libdpm::comm::rma
