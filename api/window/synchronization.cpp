// The calls that open and close a window's epochs.

#include "api/entry/route.hpp"
#include "api/objects/groups.hpp"
#include "api/objects/window.hpp"

namespace libdpm::api {
namespace {

using comm::rma::Completion;
using comm::rma::Hold;

void check_assertions(int given, int allowed) {
  if ((given & ~allowed) != 0) fail(Failure::assertion, "this call does not take the assertion {}", given & ~allowed);
}

bool is_unchecked(int assertions, int also_allowed = 0) {
  check_assertions(assertions, MPI_MODE_NOCHECK | also_allowed);
  return (assertions & MPI_MODE_NOCHECK) != 0;
}

void fence(int assertions, SpanningWindow& win) {
  check_assertions(assertions, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED);
  win.window().fence((assertions & MPI_MODE_NOSUCCEED) == 0);
}

void post(MPI_Group origins, int assertions, SpanningWindow& win) {
  win.window().post(group_of(origins), is_unchecked(assertions, MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
}

void start(MPI_Group targets, int assertions, SpanningWindow& win) {
  win.window().start(group_of(targets), is_unchecked(assertions));
}

void complete(SpanningWindow& win) { win.window().complete(); }
void wait(SpanningWindow& win) { win.window().wait(); }

void test(SpanningWindow& win, int* flag) {
  require(flag, "flag") = 0;
  *flag = win.window().test();
}

void lock(int kind, int rank, int assertions, SpanningWindow& win) {
  if (kind != MPI_LOCK_SHARED && kind != MPI_LOCK_EXCLUSIVE) fail(Failure::lock_type, "{} is no lock type", kind);
  const Hold asked = kind == MPI_LOCK_SHARED ? Hold::shared : Hold::exclusive;
  const Hold hold = is_unchecked(assertions) ? Hold::unchecked : asked;
  if (rank != MPI_PROC_NULL) win.window().lock(checked_rank(rank, win.window()), hold);
}

void unlock(int rank, SpanningWindow& win) {
  if (rank != MPI_PROC_NULL) win.window().unlock(checked_rank(rank, win.window()));
}

void lock_all(int assertions, SpanningWindow& win) {
  win.window().lock(comm::any, is_unchecked(assertions) ? Hold::unchecked : Hold::shared);
}

void unlock_all(SpanningWindow& win) { win.window().unlock(comm::any); }

template <Completion completion>
void flush(int rank, SpanningWindow& win) {
  if (rank != MPI_PROC_NULL) win.window().flush(checked_rank(rank, win.window()), completion);
}

template <Completion completion>
void flush_all(SpanningWindow& win) {
  win.window().flush(comm::any, completion);
}

void sync(SpanningWindow& win) { win.window().sync(); }

/// The native MPI would take a group's stand-in for this process alone.
template <class Function, comm::SymbolName Name, auto Body>
int route_with_group(MPI_Group group, int assertions, MPI_Win win) {
  if (SpanningGroup::find(group) && !SpanningWindow::find(win)) {
    return WindowErrors(win).raise(Name.text, {Failure::group, "the group has members that are not in the window"});
  }
  return route<Function, Name, Body>(group, assertions, win);
}

}  // namespace

DPM_ROUTE(MPI_Win_fence, 2, fence)

DPM_ENTRY_AS_DECLARED(MPI_Win_post, 3) {
  return route_with_group<decltype(MPI_Win_post), "MPI_Win_post", post>(DPM_ARGUMENTS(3));
}
DPM_ENTRY_AS_DECLARED(MPI_Win_start, 3) {
  return route_with_group<decltype(MPI_Win_start), "MPI_Win_start", start>(DPM_ARGUMENTS(3));
}
DPM_ROUTE(MPI_Win_complete, 1, complete)
DPM_ROUTE(MPI_Win_wait, 1, wait)
DPM_ROUTE(MPI_Win_test, 2, test)

DPM_ROUTE(MPI_Win_lock, 4, lock)
DPM_ROUTE(MPI_Win_unlock, 2, unlock)
DPM_ROUTE(MPI_Win_lock_all, 2, lock_all)
DPM_ROUTE(MPI_Win_unlock_all, 1, unlock_all)
DPM_ROUTE(MPI_Win_flush, 2, flush<Completion::at_target>)
DPM_ROUTE(MPI_Win_flush_local, 2, flush<Completion::at_origin>)
DPM_ROUTE(MPI_Win_flush_all, 1, flush_all<Completion::at_target>)
DPM_ROUTE(MPI_Win_flush_local_all, 1, flush_all<Completion::at_origin>)
DPM_ROUTE(MPI_Win_sync, 1, sync)

}  // namespace libdpm::api
