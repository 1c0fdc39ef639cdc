#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace libdpm::api::plan {

/// An array of the caller's, with an element for each rank. Only a plan knows whether it matters on this rank, and how
/// long it is, so it can tell a watcher how much has been read.
class Array {
 public:
  bool is_null() const { return values_ == nullptr; }
  const void* data() const { return values_; }
  /// Tells arrays apart by their place and their elements' width.
  std::uintptr_t identity() const { return reinterpret_cast<std::uintptr_t>(values_) * 2 + width_ / 8; }

  void report_reads(std::size_t& bytes_read) { bytes_read_ = &bytes_read; }

 protected:
  Array(const void* values, std::size_t width) : values_(values), width_(width) {}

  std::size_t width() const { return width_; }

  template <class Element>
  Element read(std::size_t index) const {
    if (bytes_read_ != nullptr) *bytes_read_ = std::max(*bytes_read_, (index + 1) * width_);
    Element element;
    std::memcpy(&element, static_cast<const char*>(values_) + index * width_, sizeof(Element));
    return element;
  }

 private:
  const void* values_;
  std::size_t width_;
  std::size_t* bytes_read_ = nullptr;
};

/// Counts or displacements, of either width.
class Numbers : public Array {
 public:
  template <class Integer>
  Numbers(const Integer* values) : Array(values, sizeof(Integer)) {
    static_assert(sizeof(Integer) == sizeof(int) || sizeof(Integer) == sizeof(MPI_Count));
  }

  MPI_Count operator[](std::size_t index) const {
    return width() == sizeof(int) ? read<int>(index) : read<MPI_Count>(index);
  }
};

class Types : public Array {
 public:
  Types(const MPI_Datatype* types) : Array(types, sizeof(MPI_Datatype)) {}

  MPI_Datatype operator[](std::size_t index) const { return read<MPI_Datatype>(index); }
};

}  // namespace libdpm::api::plan
