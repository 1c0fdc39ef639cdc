// Making windows, asking about them, and freeing them.

#include "api/entry/route.hpp"
#include "api/objects/groups.hpp"
#include "api/objects/info.hpp"
#include "api/objects/spanning.hpp"
#include "api/objects/window.hpp"

namespace libdpm::api {
namespace {

using comm::rma::Extent;
using comm::rma::Flavor;
using comm::rma::WindowArguments;

void check_memory(const void* base, MPI_Aint size) {
  if (size < 0) fail(Failure::size, "the size {} is negative", size);
  if (base == nullptr && size > 0) fail(Failure::base, "the base is null, but the size is {}", size);
}

/// `base` is where the address of allocated memory goes.
void open(Spanning& comm, const WindowArguments& arguments, MPI_Info info, void* base, MPI_Win* result) {
  require_intra(comm);
  const bool allocates = arguments.flavor == Flavor::allocate || arguments.flavor == Flavor::shared;
  SpanningWindow& made = SpanningWindow::open(comm.shared_communicator(), info, [&] {
    require(result, "win");
    if (allocates) require(static_cast<void**>(base), "baseptr");
    check_memory(allocates ? base : arguments.base, arguments.size);
    if (arguments.unit <= 0) fail(Failure::disp, "the displacement unit {} is not positive", arguments.unit);
    return arguments;
  });
  if (allocates) *static_cast<void**>(base) = Extent{made.window().part(comm.communicator().rank()).base}.data();
  *result = made.handle();
}

void create(void* base, MPI_Aint size, MPI_Aint unit, MPI_Info info, Spanning& comm, MPI_Win* result) {
  open(comm, {Flavor::create, base, size, unit}, info, nullptr, result);
}

template <Flavor flavor>
void allocate(MPI_Aint size, MPI_Aint unit, MPI_Info info, Spanning& comm, void* base, MPI_Win* result) {
  open(comm, {flavor, nullptr, size, unit}, info, base, result);
}

void create_dynamic(MPI_Info info, Spanning& comm, MPI_Win* result) {
  open(comm, {Flavor::dynamic}, info, nullptr, result);
}

void attach(SpanningWindow& win, void* base, MPI_Aint size) {
  check_memory(base, size);
  win.window().attach(base, size);
}

void detach(SpanningWindow& win, const void* base) { win.window().detach(base); }

template <class Unit>
void shared_query(SpanningWindow& win, int rank, MPI_Aint* size, Unit* unit, void* base) {
  const comm::rma::Window& window = win.window();
  if (window.flavor() != Flavor::shared) fail(Failure::rma_flavor, "the window is not from MPI_Win_allocate_shared");
  if (rank == MPI_PROC_NULL) {
    rank = 0;
    while (rank + 1 < window.members().size() && window.part(rank).size == 0) ++rank;
  }
  const comm::rma::Part& part = window.part(checked_rank(rank, window));
  require(size, "size") = part.size;
  require(unit, "disp_unit") = std::in_range<Unit>(part.unit) ? static_cast<Unit>(part.unit) : Unit{MPI_UNDEFINED};
  require(static_cast<void**>(base), "baseptr") = Extent{part.base}.data();
}

void get_group(SpanningWindow& win, MPI_Group* result) {
  require(result, "group") = SpanningGroup::publish(win.window().members().group());
}

void get_info(SpanningWindow& win, MPI_Info* result) { require(result, "info_used") = make_info(win.hints()); }
void set_info(SpanningWindow& win, MPI_Info info) { win.take_hints(read_info(info)); }

}  // namespace

DPM_ROUTE_AND_LARGE(MPI_Win_create, 6, create)
DPM_ROUTE_AND_LARGE(MPI_Win_allocate, 6, allocate<Flavor::allocate>)
DPM_ROUTE_AND_LARGE(MPI_Win_allocate_shared, 6, allocate<Flavor::shared>)
DPM_ROUTE(MPI_Win_create_dynamic, 3, create_dynamic)
DPM_ROUTE(MPI_Win_attach, 3, attach)
DPM_ROUTE(MPI_Win_detach, 2, detach)
DPM_ROUTE(MPI_Win_shared_query, 5, shared_query<int>)
DPM_ROUTE_MPI4(MPI_Win_shared_query_c, 5, shared_query<MPI_Aint>)
DPM_ROUTE(MPI_Win_get_group, 2, get_group)
DPM_ROUTE(MPI_Win_get_info, 2, get_info)
DPM_ROUTE(MPI_Win_set_info, 2, set_info)

DPM_ENTRY(MPI_Win_get_attr, (MPI_Win win, int key, void* value, int* flag)) {
  const int code = NATIVE(MPI_Win_get_attr)(win, key, value, flag);
  SpanningWindow* ours = SpanningWindow::find(win);
  if (code != MPI_SUCCESS || ours == nullptr) return code;
  if (const auto attribute = ours->attribute(key)) *static_cast<void**>(value) = attribute->pointer;
  return code;
}

// A window that has failed is freed all the same, after its handler has heard of that.
DPM_ENTRY(MPI_Win_free, (MPI_Win * win)) {
  SpanningWindow* found = win == nullptr ? nullptr : SpanningWindow::find(*win);
  if (found == nullptr) return NATIVE(MPI_Win_free)(win);
  const std::shared_ptr<SpanningWindow> ours = found->shared_from_this();
  const auto step = [&](auto&& work) { return guard("MPI_Win_free", *ours, work); };
  if (const int refusal = step([&] { ours->window().check_closable(); }); refusal != MPI_SUCCESS) return refusal;
  const int closing = step([&] { ours->window().close(); });
  const int freeing = step([&] { ours->free(); });
  *win = MPI_WIN_NULL;
  return closing != MPI_SUCCESS ? closing : freeing;
}

}  // namespace libdpm::api
