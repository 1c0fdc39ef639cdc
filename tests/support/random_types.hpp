#pragma once

#include <mpi.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

/// The same numbers from the same seed, in every process.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  /// Both ends included.
  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  int below(int limit) { return between(0, limit - 1); }
  bool one_in(int chances) { return below(chances) == 0; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  std::vector<int> numbers(int count, int low, int high) {
    std::vector<int> result(count);
    for (int& number : result) number = between(low, high);
    return result;
  }

  std::vector<int> permutation(int count) {
    std::vector<int> result(count);
    std::iota(result.begin(), result.end(), 0);
    std::shuffle(result.begin(), result.end(), engine_);
    return result;
  }

 private:
  std::mt19937 engine_;
};

struct Bounds {
  explicit Bounds(MPI_Datatype type) {
    MPI_Type_size(type, &size);
    MPI_Type_get_extent(type, &lower, &extent);
    MPI_Type_get_true_extent(type, &true_lower, &true_extent);
  }

  int size = 0;
  MPI_Aint lower = 0, extent = 0, true_lower = 0, true_extent = 0;
};

/// Makes committed types from every constructor, and frees them in the end. No byte appears twice in an array of
/// one, so all can receive.
class RandomTypes {
 public:
  explicit RandomTypes(Dice& dice) : dice_(dice) {}
  RandomTypes(const RandomTypes&) = delete;
  ~RandomTypes() {
    for (MPI_Datatype& type : made_) MPI_Type_free(&type);
  }

  MPI_Datatype predefined() {
    return dice_.pick({MPI_BYTE, MPI_SHORT, MPI_INT, MPI_DOUBLE, MPI_C_DOUBLE_COMPLEX, MPI_DOUBLE_INT, MPI_SHORT_INT});
  }

  /// `depth` constructors over `leaf`.
  MPI_Datatype over(MPI_Datatype leaf, int depth) {
    if (depth == 0) return leaf;
    MPI_Datatype type = keep(construct(leaf, depth));
    const Bounds bounds(type);
    if (bounds.extent >= bounds.true_extent && !dice_.one_in(5)) return type;
    MPI_Type_create_resized(type, bounds.true_lower - 16 * dice_.below(2), (bounds.true_extent / 16 + 1) * 16, &type);
    return keep(type);
  }

  MPI_Datatype any() {
    MPI_Datatype leaf = predefined();
    return over(leaf, dice_.below(4));
  }

  MPI_Datatype keep(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return made_.emplace_back(type);
  }

 private:
  MPI_Datatype construct(MPI_Datatype leaf, int depth) {
    MPI_Datatype inner = over(leaf, depth - 1), type = MPI_DATATYPE_NULL;
    const MPI_Aint extent = Bounds(inner).extent;
    const int count = dice_.between(1, 4), length = dice_.between(1, 3);
    // Open MPI takes a stride of -1 byte to mean the extent.
    const int stride = dice_.one_in(4) ? -length - 1 : length + dice_.below(3);
    std::vector<int> lengths = dice_.numbers(count, 0, length), places = dice_.permutation(count);
    lengths[dice_.below(count)] = length;
    for (int& place : places) place = (place - 1) * std::abs(stride);
    std::vector<MPI_Aint> addresses(count);
    std::ranges::transform(places, addresses.begin(), [&](int place) { return place * extent; });
    switch (dice_.below(11)) {
      case 0:
        MPI_Type_dup(inner, &type);
        break;
      case 1:
        MPI_Type_contiguous(count, inner, &type);
        break;
      case 2:
        MPI_Type_vector(count, length, stride, inner, &type);
        break;
      case 3:
        MPI_Type_create_hvector(count, length, stride * extent, inner, &type);
        break;
      case 4:
        MPI_Type_indexed(count, lengths.data(), places.data(), inner, &type);
        break;
      case 5:
        MPI_Type_create_hindexed(count, lengths.data(), addresses.data(), inner, &type);
        break;
      case 6:
        MPI_Type_create_indexed_block(count, length, places.data(), inner, &type);
        break;
      case 7:
        MPI_Type_create_hindexed_block(count, length, addresses.data(), inner, &type);
        break;
      case 8:
        return structure(inner, over(leaf, depth - 1));
      default:
        return array(inner);
    }
    return type;
  }

  MPI_Datatype structure(MPI_Datatype first, MPI_Datatype second) {
    const Bounds one(first), other(second);
    const int lengths[] = {1, dice_.between(1, 2)};
    const MPI_Aint addresses[] = {0, (one.true_lower + one.true_extent - other.true_lower + 31) / 16 * 16};
    const MPI_Datatype types[] = {first, second};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_struct(2, lengths, addresses, types, &type);
    return type;
  }

  MPI_Datatype array(MPI_Datatype inner) {
    const int rank = dice_.between(1, 2), order = dice_.pick<int>({MPI_ORDER_C, MPI_ORDER_FORTRAN});
    const std::vector<int> sizes = dice_.numbers(rank, 4, 7), parts = dice_.numbers(rank, 1, 2);
    MPI_Datatype type = MPI_DATATYPE_NULL;
    if (dice_.one_in(2)) {
      MPI_Type_create_subarray(rank, sizes.data(), parts.data(), dice_.numbers(rank, 0, 2).data(), order, inner, &type);
      return type;
    }
    std::vector<int> ways(rank), blocks(rank, MPI_DISTRIBUTE_DFLT_DARG);
    for (int index = 0; index < rank; ++index) {
      ways[index] = dice_.pick<int>({MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC});
      if (ways[index] == MPI_DISTRIBUTE_CYCLIC && dice_.one_in(2)) blocks[index] = dice_.between(2, 3);
      if (parts[index] == 1 && dice_.one_in(3)) ways[index] = MPI_DISTRIBUTE_NONE;
    }
    const int processes = std::reduce(parts.begin(), parts.end(), 1, std::multiplies());
    MPI_Type_create_darray(processes, dice_.below(processes), rank, sizes.data(), ways.data(), blocks.data(),
                           parts.data(), order, inner, &type);
    return type;
  }

  Dice& dice_;
  std::vector<MPI_Datatype> made_;
};

/// Memory for an array of a type with a positive extent, with a margin on both sides, and filled from a seed.
class Region {
 public:
  Region(MPI_Datatype type, long count, unsigned seed) {
    const Bounds bounds(type);
    start_ = margin - bounds.true_lower / 16 * 16;
    bytes.resize(2 * margin + bounds.true_extent + count * bounds.extent);
    for (unsigned char& byte : bytes) byte = (seed = seed * 1664525 + 1013904223) >> 24;
  }

  void* base() { return reinterpret_cast<void*>(reinterpret_cast<MPI_Aint>(bytes.data()) + start_); }

  std::vector<unsigned char> bytes;

 private:
  static constexpr MPI_Aint margin = 32;
  MPI_Aint start_;
};
