#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "comm/construct/derive.hpp"
#include "comm/window/mapping.hpp"
#include "comm/window/shared_memory_backend.hpp"

namespace libdpm::comm::rma {

enum class Flavor : std::uint8_t { create, allocate, shared, dynamic };

/// What one rank asks of a new window.
struct WindowArguments {
  Flavor flavor = Flavor::create;
  /// For Flavor::create.
  void* base = nullptr;
  std::int64_t size = 0;
  std::int64_t unit = 1;
  /// For Flavor::shared: each rank's part may begin on a page of its own.
  bool allows_gaps = false;
  bool allows_direct_access = true;
};

/// One rank's memory.
struct Part {
  /// An address in this process if it is mapped, and otherwise in that rank's.
  std::uint64_t base = 0;
  std::int64_t size = 0;
  std::int64_t unit = 1;
  bool is_mapped = false;
};

/// The target's side of an access, as the program gives it. The rank is in range, and the count is not negative.
struct Target {
  int rank;
  std::int64_t displacement;
  std::int64_t count;
  const Layout& layout;

  std::size_t size() const { return count * layout.size(); }
};

/// A window on a spanning communicator. An access outside it or outside an epoch throws, and touches no memory.
/// Any thread of the program's may call it, without the lock.
class Window {
 public:
  /// Collective. `communicator` is the window's own. Unless a job fails meanwhile, all ranks fail together.
  Window(CommunicatorPtr communicator, const WindowArguments& arguments);

  const Members& members() const { return members_; }
  Flavor flavor() const { return flavor_; }
  const Part& part(int rank) const { return parts_[rank]; }
  bool is_direct() const { return direct_ != nullptr; }

  /// The data are no more than the target holds.
  [[gnu::always_inline]] void put(const Target& target, const Buffer& data) {
    const Place place = admit(target, data.size());
    if (is_plain_memory(target.rank, place)) return data.pack(0, place.bytes());
    if (parts_[target.rank].is_mapped) return place.buffer().copy_from(data);
    if (place.size > 0) backend_->put(target.rank, place, data);
  }

  /// The buffer has room for all that the target holds.
  [[gnu::always_inline]] void get(const Target& target, const Buffer& data) {
    const Place place = admit(target, target.size());
    if (is_plain_memory(target.rank, place)) return data.unpack(0, place.bytes());
    if (parts_[target.rank].is_mapped) return data.copy_from(place.buffer());
    if (place.size > 0) backend_->get(target.rank, place, data);
  }

  /// It covers the first `size` bytes of the target.
  void update(const Target& target, std::size_t size, const Update& update) {
    const Place place = admit(target, size);
    if (place.size > 0) backend_->update(target.rank, place, update);
  }

  /// The same for one element, if that can be done on the spot. Otherwise the memory is as it was.
  [[gnu::always_inline]] bool fetch_and_op_at_once(const Target& target, Kernel kernel, const void* operand,
                                                   void* result) {
    const Place place = admit(target, target.size());
    return direct_ != nullptr && is_plain_memory(target.rank, place) &&
           direct_->fetch_and_op_at_once(target.rank, place.bytes(), kernel, operand, result);
  }

  /// For the request of the access that has just been made.
  Mark mark() { return backend_->mark(); }
  bool has_passed(int target, Mark mark) { return backend_->has_passed(target, mark); }

  void fence(bool opens_next);

  /// `is_unchecked` is MPI_MODE_NOCHECK, which both sides give or neither.
  void post(const Group& origins, bool is_unchecked);
  void start(const Group& targets, bool is_unchecked);
  void complete();
  void wait();
  bool test();

  // In these three, the target may be `any`, for the forms that end in _all.
  void lock(int target, Hold hold);
  void unlock(int target);
  void flush(int target, Completion completion) {
    target == any ? epochs_.check_passive() : epochs_.check_passive(target);
    direct_ != nullptr ? direct_->flush(target, completion) : backend_->flush(target, completion);
    members_.check();
  }
  void sync();
  /// For a process that is leaving, so that nobody waits for its locks.
  void release_locks();

  void attach(const void* base, std::int64_t size);
  void detach(const void* base);

  /// Throws if an epoch is open, unless the window has failed and so cannot close it.
  void check_closable() const;
  /// Collective. Afterwards the window can only be destroyed, even if this throws.
  void close();

 private:
  /// What this process knows of another's attached memory.
  struct KnownRegions {
    Regions regions;
    std::uint64_t edition = 0;
  };

  /// Checks an access, and finds the first `size` bytes of its target.
  [[gnu::always_inline]] Place admit(const Target& target, std::size_t size) {
    const Part& part = parts_[target.rank];
    const Place place{part.base + static_cast<std::uint64_t>(target.displacement) * part.unit, target.count,
                      target.layout, size};
    if (!fits(target, part)) [[unlikely]]
      check_range(target, place);
    epochs_.access(target.rank);
    members_.check();
    return place;
  }

  bool is_plain_memory(int rank, const Place& place) const { return parts_[rank].is_mapped && place.is_contiguous(); }

  /// Whether every byte of the target lies in the part.
  static bool fits(const Target& target, const Part& part) {
    __extension__ using Wide = __int128;
    const Wide first = Wide(target.displacement) * part.unit + target.layout.true_lower_bound();
    const Wide last = first + Wide(target.count - 1) * target.layout.extent();
    return target.displacement >= 0 && std::min(first, last) >= 0 &&
           std::max(first, last) + target.layout.true_extent() <= part.size;
  }

  void check_range(const Target& target, const Place& place);
  bool is_attached(int rank, const Place& place);
  void require_dynamic() const;
  std::vector<int> ranks_of(const Group& group) const;

  struct Offer;
  void open_directly(const std::vector<Offer>& offers);
  void open_served(const WindowArguments& arguments);

  Members members_;
  Flavor flavor_;
  std::vector<Part> parts_;
  Epochs epochs_;
  Mapping memory_;
  std::unique_ptr<Backend> backend_;
  /// The same if it is of that kind, for calls that are inlined.
  SharedMemoryBackend* direct_ = nullptr;
  /// The origins' word that they have completed, while an exposure epoch is open.
  Signals exposure_;
  std::mutex regions_mutex_;
  std::unordered_map<int, KnownRegions> known_regions_;
};

}  // namespace libdpm::comm::rma
