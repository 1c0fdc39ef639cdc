#pragma once

#include "comm/window/epochs.hpp"
#include "comm/window/regions.hpp"
#include "comm/window/update.hpp"

namespace libdpm::comm::rma {

/// Where an access is complete.
enum class Completion { at_origin, at_target };

/// Counts accesses, so that a request can tell its own from later ones.
using Mark = std::uint64_t;

/// The way to the memory and the locks of a window's ranks. All ranks of a window use the same kind.
///
/// Arguments are valid, and no place is empty. Any thread of the program's may call it, without the lock. Where a
/// target may be `any`, that means all of them.
class Backend {
 public:
  /// Afterwards nothing in this process touches the window's memory.
  virtual ~Backend() = default;

  virtual void put(int target, const Place& place, const Buffer& data) = 0;
  virtual void get(int target, const Place& place, const Buffer& data) = 0;
  virtual void update(int target, const Place& place, const Update& update) = 0;

  /// The target may be `any`.
  virtual void flush(int target, Completion completion) = 0;
  /// Orders this thread's loads and stores with the others' accesses, and lets those go on.
  virtual void sync() = 0;
  /// Collective, for a fence.
  virtual void barrier() = 0;
  virtual Mark mark() = 0;
  /// Whether the accesses to the target before the mark are complete at the origin. Throws if they have failed.
  virtual bool has_passed(int target, Mark mark) = 0;

  /// The hold is shared or exclusive. If it is shared, the target may be `any`.
  virtual void lock(int target, Hold hold) = 0;
  virtual void unlock(int target, Hold hold) = 0;

  // For dynamic windows.
  virtual void attach(Extent region) = 0;
  virtual void detach(std::uint64_t address) = 0;
  virtual Regions regions_of(int target) = 0;
  /// It changes whenever the target detaches something that regions_of() may have listed.
  virtual std::uint64_t edition_of(int target) = 0;
};

}  // namespace libdpm::comm::rma
