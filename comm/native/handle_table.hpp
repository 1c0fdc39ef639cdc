#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace libdpm::comm {

/// Maps native handles to pointers. Every MPI call asks it, so a look-up takes no lock and writes nothing: it probes
/// an open-addressed array, and tries again if a writer was at work meanwhile.
///
/// Made for static storage: it needs no constructor to have run, and keeps its memory until the process ends.
class RawHandleTable {
 public:
  void* find(std::uintptr_t key) const {
    for (;;) {
      const unsigned before = version_.load(std::memory_order_acquire);
      const Array* array = array_.load(std::memory_order_acquire);
      if (array == nullptr) return nullptr;
      void* value = array->slot_for(key).value.load(std::memory_order_acquire);
      if (before % 2 == 0 && version_.load(std::memory_order_acquire) == before) [[likely]]
        return value;
    }
  }

  /// Replaces what the key had. The value is not null.
  void insert(std::uintptr_t key, void* value);

  /// Does nothing unless the key still has this value: the native MPI may have reused the handle.
  void erase(std::uintptr_t key, const void* value);

 private:
  struct Slot {
    std::atomic<std::uintptr_t> key;
    /// Null in a free slot.
    std::atomic<void*> value;
  };

  struct Array {
    std::size_t home_of(std::uintptr_t key) const { return (key * 0x9e3779b97f4a7c15 >> 32) & mask; }

    /// The key's slot, or the free one where it would go.
    Slot& slot_for(std::uintptr_t key) const {
      std::size_t index = home_of(key);
      while (slots[index].value.load(std::memory_order_acquire) != nullptr &&
             slots[index].key.load(std::memory_order_acquire) != key) {
        index = (index + 1) & mask;
      }
      return slots[index];
    }

    std::size_t mask;
    Slot* slots;
    /// Outgrown arrays stay, since a reader may be in one. Together they are smaller than this one.
    const Array* outgrown;
  };

  class Writing;
  void grow();

  /// Odd while a writer is at work.
  std::atomic<unsigned> version_{0};
  std::atomic<const Array*> array_{nullptr};
  std::size_t size_ = 0;
};

template <class Handle, class Value>
class HandleTable {
 public:
  Value* find(Handle handle) const { return static_cast<Value*>(table_.find(key_of(handle))); }
  void insert(Handle handle, Value* value) { table_.insert(key_of(handle), value); }
  void erase(Handle handle, const Value* value) { table_.erase(key_of(handle), value); }

 private:
  static std::uintptr_t key_of(Handle handle) {
    if constexpr (std::is_pointer_v<Handle>) {
      return reinterpret_cast<std::uintptr_t>(handle);
    } else {
      return static_cast<std::uintptr_t>(handle);
    }
  }

  RawHandleTable table_;
};

}  // namespace libdpm::comm
