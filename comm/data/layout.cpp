#include "comm/data/layout.hpp"

#include <mutex>

#include "comm/data/type_reader.hpp"
#include "comm/native/native_mpi.hpp"

namespace libdpm::comm {
namespace {

/// What the cache holds of a type. That of a derived type hangs on it as an attribute, and so ends with it.
using Share = std::shared_ptr<Layout>;

int forget_layout(MPI_Datatype type, int /*key*/, void* attribute, void* /*state*/) {
  const std::unique_ptr<Share> share(static_cast<Share*>(attribute));
  detail::known_layouts.erase(type, share->get());
  ++detail::forgotten_layouts;
  return MPI_SUCCESS;
}

int copy_nothing(MPI_Datatype /*type*/, int /*key*/, void* /*state*/, void* /*in*/, void* /*out*/, int* copied) {
  *copied = 0;
  return MPI_SUCCESS;
}

int layout_key() {
  static const int key = [] {
    int created = MPI_KEYVAL_INVALID;
    NATIVE_CALL(MPI_Type_create_keyval, copy_nothing, forget_layout, &created, nullptr);
    return created;
  }();
  return key;
}

/// No call tells whether a type is committed, but a send checks it, and there a bad handle is not fatal.
void check_committed(MPI_Datatype type) {
  if (type == MPI_DATATYPE_NULL) fail(Failure::type, "the datatype is MPI_DATATYPE_NULL");
  const char unread = 0;
  if (NATIVE(MPI_Send)(&unread, 1, type, MPI_PROC_NULL, 0, private_self()) != MPI_SUCCESS) {
    fail(Failure::type, "the datatype is not valid, or not committed");
  }
}

}  // namespace

std::pair<std::int64_t, std::int64_t> Layout::footprint(std::int64_t count) const {
  if (count == 0 || size_ == 0) return {0, 0};
  const std::int64_t last = (count - 1) * extent();
  return {true_lower_bound() + std::min<std::int64_t>(last, 0), true_extent() + std::abs(last)};
}

std::shared_ptr<const Layout> Layout::share() const { return shared_from_this(); }

namespace detail {

constinit HandleTable<MPI_Datatype, Layout> known_layouts;

const Layout& learn_layout(MPI_Datatype type) {
  check_committed(type);
  Share layout = read_type(type);

  static std::mutex learning;
  static auto& permanent = *new std::vector<Share>;
  const std::lock_guard lock(learning);
  if (const Layout* known = known_layouts.find(type)) return *known;
  if (layout->is_predefined()) {
    permanent.push_back(layout);
  } else {
    NATIVE_CALL(MPI_Type_set_attr, type, layout_key(), new Share(layout));
  }
  known_layouts.insert(type, layout.get());
  return *layout;
}

void refuse_buffer(MPI_Count count, const Layout& layout) {
  if (count < 0) fail(Failure::count, "the count is negative ({})", count);
  if (count > INT64_MAX / layout.size()) {
    fail(Failure::count, "{} items of {} bytes are more than memory can hold", count, layout.size());
  }
  fail(Failure::buffer, "the buffer is null, but the count is {}", count);
}

}  // namespace detail
}  // namespace libdpm::comm
