#include "comm/native/handle_table.hpp"

#include <mutex>

namespace libdpm::comm {
namespace {

constexpr auto release = std::memory_order_release;
std::mutex writers;

}  // namespace

class RawHandleTable::Writing {
 public:
  explicit Writing(RawHandleTable& table) : table_(table) { ++table_.version_; }
  ~Writing() { ++table_.version_; }

 private:
  RawHandleTable& table_;
};

void RawHandleTable::insert(std::uintptr_t key, void* value) {
  const std::lock_guard lock(writers);
  if (array_ == nullptr || size_ >= array_.load()->mask / 4) grow();
  const Writing writing(*this);
  Slot& slot = array_.load()->slot_for(key);
  if (slot.value == nullptr) ++size_;
  slot.key.store(key, release);
  slot.value.store(value, release);
}

void RawHandleTable::erase(std::uintptr_t key, const void* value) {
  const std::lock_guard lock(writers);
  const Array* array = array_;
  if (array == nullptr || array->slot_for(key).value != value) return;
  const Writing writing(*this);
  --size_;
  // Later entries move back into the hole if their probe passes it, so that no search ends there too early.
  std::size_t hole = &array->slot_for(key) - array->slots;
  for (std::size_t next = (hole + 1) & array->mask; array->slots[next].value != nullptr;
       next = (next + 1) & array->mask) {
    const Slot& entry = array->slots[next];
    if (((next - array->home_of(entry.key)) & array->mask) < ((next - hole) & array->mask)) continue;
    array->slots[hole].key.store(entry.key, release);
    array->slots[hole].value.store(entry.value, release);
    hole = next;
  }
  array->slots[hole].value.store(nullptr, release);
}

void RawHandleTable::grow() {
  const Array* old = array_;
  const std::size_t capacity = old == nullptr ? 64 : 2 * (old->mask + 1);
  const auto* grown = new Array{capacity - 1, new Slot[capacity], old};
  for (std::size_t index = 0; old != nullptr && index <= old->mask; ++index) {
    const Slot& entry = old->slots[index];
    if (entry.value == nullptr) continue;
    Slot& slot = grown->slot_for(entry.key);
    slot.key.store(entry.key, release);
    slot.value.store(entry.value, release);
  }
  array_.store(grown, release);
}

}  // namespace libdpm::comm
