#pragma once

#include <array>
#include <cstddef>
#include <new>

namespace libdpm::comm {

/// Memory for the objects that each message makes. With more than a few alive, malloc and free cost a quarter of a
/// small message's instructions. It is for one thread at a time.
template <std::size_t BlockSize>
class Recycler {
 public:
  void* take() { return kept_ > 0 ? blocks_[--kept_] : ::operator new(BlockSize); }

  void give_back(void* block) {
    if (kept_ == blocks_.size()) return ::operator delete(block);
    blocks_[kept_++] = block;
  }

  void free_all() {
    while (kept_ > 0) ::operator delete(blocks_[--kept_]);
  }

 private:
#ifdef __SANITIZE_ADDRESS__
  std::array<void*, 0> blocks_;  // so that a use after free is seen
#else
  std::array<void*, 256> blocks_{};
#endif
  std::size_t kept_ = 0;
};

}  // namespace libdpm::comm
