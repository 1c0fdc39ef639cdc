#include "comm/data/reduction.hpp"

#include <climits>
#include <map>
#include <mutex>
#include <utility>

#include "comm/data/layout.hpp"
#include "comm/native/native_mpi.hpp"

namespace libdpm::comm {
namespace {

/// The handles of one kind that reductions are using. A user's function may compare the datatype that it is given
/// with its own, so a duplicate would not do. Any thread may end a use, and so that does not free anything.
template <class Handle>
class InUse {
 public:
  void begin(Handle handle) {
    const std::lock_guard lock(mutex_);
    ++uses_[handle].count;
  }

  void end(Handle handle) {
    const std::lock_guard lock(mutex_);
    const auto use = uses_.find(handle);
    if (--use->second.count > 0) return;
    due_.insert(due_.end(), use->second.frees, handle);
    uses_.erase(use);
  }

  bool postpone_free(Handle handle) {
    const std::lock_guard lock(mutex_);
    const auto use = uses_.find(handle);
    if (use != uses_.end()) ++use->second.frees;
    return use != uses_.end();
  }

  std::vector<Handle> take_due() {
    const std::lock_guard lock(mutex_);
    return std::exchange(due_, {});
  }

 private:
  struct Use {
    int count = 0;
    /// MPI_Type_get_contents can give the program further references under the same handle.
    int frees = 0;
  };

  std::mutex mutex_;
  std::map<Handle, Use> uses_;
  std::vector<Handle> due_;
};

/// Never destroyed: a request may outlive static objects.
template <class Handle, class Kind>
InUse<Handle>& in_use() {
  static auto& handles = *new InUse<Handle>;
  return handles;
}

constexpr auto types_in_use = in_use<MPI_Datatype, struct Types>;
constexpr auto ops_in_use = in_use<MPI_Op, struct Ops>;

/// Items laid out as their type says, which is how a user's function expects them.
class Unpacked {
 public:
  Unpacked(const Buffer& packed, const Layout& layout) {
    constexpr std::int64_t alignment = alignof(std::max_align_t);
    const std::int64_t count = packed.size() / layout.size();
    const auto [lowest, reach] = layout.footprint(count);
    const std::int64_t start = lowest & -alignment;
    // A function that assigns whole structures also touches the padding after the last one.
    memory_ = std::make_unique_for_overwrite<std::byte[]>(lowest - start + reach + alignment);
    base_ = displaced(memory_.get(), -start);
    items_ = Buffer(base_, count, layout);
    items_.copy_from(packed);
  }

  std::byte* base() const { return base_; }
  const Buffer& items() const { return items_; }

 private:
  std::unique_ptr<std::byte[]> memory_;
  std::byte* base_;
  Buffer items_;
};

}  // namespace

struct Reduction::Users {
  Users(MPI_Op op, MPI_Datatype type) : op(op), type(type), layout(layout_of(type)) {
    ops_in_use().begin(op);
    types_in_use().begin(type);
  }
  Users(const Users&) = delete;
  ~Users() {
    ops_in_use().end(op);
    types_in_use().end(type);
  }

  /// In portions, since a user's function may count in int.
  void reduce_into(const std::byte* left, std::byte* right, std::int64_t count) const {
    for (std::int64_t done = 0; done < count; done += INT_MAX) {
      const std::int64_t offset = done * layout.extent();
      NATIVE_CALL(MPI_Reduce_local, displaced(left, offset), displaced(right, offset),
                  static_cast<int>(std::min<std::int64_t>(count - done, INT_MAX)), type, op);
    }
  }

  MPI_Op op;
  MPI_Datatype type;
  const Layout& layout;
};

Reduction::Reduction(MPI_Op op, MPI_Datatype type) {
  if (op == MPI_OP_NULL) fail(Failure::op, "the operation is MPI_OP_NULL");
  const Layout& layout = layout_of(type);
  item_size_ = layout.size();
  const std::optional<Operator> operation = operator_of(op);
  if (!operation) {
    free_postponed();
    users_ = std::make_shared<Users>(op, type);
    return;
  }
  if (operation == Operator::replace || operation == Operator::no_op) {
    fail(Failure::op, "{} is only for one-sided communication", name_of(*operation));
  }
  if (!layout.is_predefined()) fail(Failure::op, "{} is not defined for derived datatypes", name_of(*operation));
  kernel_ = kernel_for(*operation, layout.element());
  if (kernel_ == nullptr) fail(Failure::op, "{} is not defined for this datatype", name_of(*operation));
}

Reduction Reduction::bitwise_or() {
  Reduction reduction;
  reduction.kernel_ = kernel_for(Operator::bit_or, Element::byte);
  reduction.item_size_ = 1;
  return reduction;
}

void Reduction::apply_users(const Buffer& left, const Buffer& right, const Buffer& result) const {
  const Layout& layout = users_->layout;
  const std::int64_t count = result.size() / item_size_;
  const bool packed_is_laid_out = layout.is_contiguous(2) && layout.true_lower_bound() == 0;
  if (packed_is_laid_out && result != left) {
    if (result != right) result.copy_from(right);
    return users_->reduce_into(left.data(), result.data(), count);
  }
  const Unpacked accumulator(right, layout);
  if (packed_is_laid_out) {
    users_->reduce_into(left.data(), accumulator.base(), count);
  } else {
    users_->reduce_into(Unpacked(left, layout).base(), accumulator.base(), count);
  }
  result.copy_from(accumulator.items());
}

bool postpone_type_free(MPI_Datatype type) { return types_in_use().postpone_free(type); }
bool postpone_op_free(MPI_Op op) { return ops_in_use().postpone_free(op); }

void free_postponed() {
  for (MPI_Datatype type : types_in_use().take_due()) NATIVE(MPI_Type_free)(&type);
  for (MPI_Op op : ops_in_use().take_due()) NATIVE(MPI_Op_free)(&op);
}

}  // namespace libdpm::comm
