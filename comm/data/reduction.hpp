#pragma once

#include <mpi.h>

#include <memory>

#include "comm/data/buffer.hpp"
#include "comm/data/operator.hpp"

namespace libdpm::comm {

/// An operation on items of one type, predefined or the user's.
class Reduction {
 public:
  Reduction() = default;

  /// Throws Failure::op unless a collective may apply the operation to the type. The program may free both afterwards.
  Reduction(MPI_Op op, MPI_Datatype type);

  /// Of bytes. Any thread may make this one, since it asks the native MPI nothing.
  static Reduction bitwise_or();

  /// If so, apply() calls the native MPI, and needs a thread of the user's.
  bool is_users() const { return users_ != nullptr; }

  /// The bytes that one item takes in a message.
  std::size_t item_size() const { return item_size_; }

  /// result = left op right. All three are contiguous and of one size, and hold items as a message does. The result
  /// may be one of the operands.
  void apply(const Buffer& left, const Buffer& right, const Buffer& result) const {
    if (result.size() == 0) return;
    if (is_users()) return apply_users(left, right, result);
    kernel_(left.data(), right.data(), result.data(), result.size());
  }

 private:
  struct Users;
  void apply_users(const Buffer& left, const Buffer& right, const Buffer& result) const;

  Kernel kernel_ = nullptr;
  std::size_t item_size_ = 0;
  std::shared_ptr<const Users> users_;
};

/// MPI_Type_free and MPI_Op_free ask these first. True means that a reduction still needs the handle, and that libdpm
/// will free it later.
bool postpone_type_free(MPI_Datatype type);
bool postpone_op_free(MPI_Op op);

/// Frees those that are no longer needed. It runs the program's attribute callbacks, so the caller holds no lock.
void free_postponed();

}  // namespace libdpm::comm
