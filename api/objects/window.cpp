#include "api/objects/window.hpp"

#include <climits>
#include <mutex>
#include <set>

#include "api/entry/handler.hpp"
#include "api/entry/runtime.hpp"
#include "api/objects/info.hpp"
#include "api/objects/spanning.hpp"
#include "comm/native/native_mpi.hpp"
#include "comm/native/world.hpp"
#include "dpm/leaving.hpp"
#include "rte/base/text.hpp"

namespace libdpm::api {
namespace {

using comm::rma::Flavor;

constexpr char direct_access_key[] = "dpm_direct_access";
constexpr char gaps_key[] = "alloc_shared_noncontig";

/// The standard's hints that only promise something, with their defaults. libdpm needs none of the promises.
Info promises() {
  return {{"no_locks", "false"},
          {"accumulate_ordering", "rar,raw,war,waw"},
          {"accumulate_ops", "same_op_no_op"},
          {"same_size", "false"},
          {"same_disp_unit", "false"}};
}

bool flag(const Info& hints, const char* key, bool fallback) {
  const auto hint = hints.find(key);
  if (hint == hints.end()) return fallback;
  const std::optional<bool> value = rte::parse_switch(rte::trim(hint->second));
  if (!value) fail(Failure::info_value, "the value {} of the key {} is not true or false", quote(hint->second), key);
  return *value;
}

/// The program's references.
struct OpenWindows {
  std::mutex mutex;
  std::set<std::shared_ptr<SpanningWindow>> all;
};

OpenWindows& open_windows() {
  static auto* const instance = new OpenWindows;  // the helper may be serving them when the program exits
  return *instance;
}

int native_flavor(Flavor flavor) {
  constexpr int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED,
                             MPI_WIN_FLAVOR_DYNAMIC};
  return flavors[static_cast<int>(flavor)];
}

}  // namespace

void WindowErrors::handle(int code, const std::string& text) const {
  if (window_ == MPI_WIN_NULL || !comm::is_world_open()) return CommErrors().handle(code, text);
  const MPI_Errhandler handler = Handler::of_window(window_).get();
  if (!is_fatal(handler)) return static_cast<void>(NATIVE(MPI_Win_call_errhandler)(window_, code));
  if (const SpanningWindow* ours = SpanningWindow::find(window_); ours != nullptr && handler != MPI_ERRORS_ARE_FATAL) {
    dpm::abort_jobs(engine(), ours->window().members().group(), comm::class_of(code));
  }
  die(code, text);
}

void SpanningWindow::handle(int code, const std::string& text) const { WindowErrors(handle_).handle(code, text); }

// Open MPI can allocate a window on one rank whatever its settings, but not create one.
void SpanningWindow::reserve_handle() {
  StandIn alone;
  alone.reserve(comm::private_self());
  void* base = nullptr;
  MPI_Win handle = MPI_WIN_NULL;
  NATIVE_CALL(MPI_Win_allocate, 0, 1, MPI_INFO_NULL, alone.get(), &base, &handle);
  handle_ = handle;
}

SpanningWindow& SpanningWindow::open(const comm::CommunicatorPtr& communicator, MPI_Info info,
                                     const std::function<comm::rma::WindowArguments()>& read_arguments) {
  const auto made = std::make_shared<SpanningWindow>();
  comm::rma::WindowArguments arguments;
  const comm::Problem problem = problem_of([&] {
    arguments = read_arguments();
    const Info given = read_info(info);
    arguments.allows_gaps = flag(given, gaps_key, false);
    arguments.allows_direct_access = flag(given, direct_access_key, true);
    made->hints_ = promises();
    made->take_hints(given);
    if (arguments.flavor == Flavor::shared) made->hints_[gaps_key] = arguments.allows_gaps ? "true" : "false";
    made->reserve_handle();
  });
  try {
    comm::CommunicatorPtr own = comm::duplicate(communicator, problem).finish(running_engine(), comm::Expecting::data);
    comm::succeed_together(*communicator, [&] { made->window_ = std::make_unique<comm::rma::Window>(own, arguments); });
  } catch (const std::exception&) {
    if (made->handle_ != MPI_WIN_NULL) NATIVE(MPI_Win_free)(&made->handle_);
    throw;
  }
  made->size_ = arguments.size;
  made->unit_ = arguments.unit > INT_MAX ? MPI_UNDEFINED : static_cast<int>(arguments.unit);
  made->flavor_ = native_flavor(arguments.flavor);
  table.insert(made->handle_, made.get());
  const std::lock_guard lock(open_windows().mutex);
  open_windows().all.insert(made);
  return *made;
}

void SpanningWindow::free() {
  MPI_Win handle = handle_;
  NATIVE_CALL(MPI_Win_set_errhandler, handle, MPI_ERRORS_RETURN);
  table.erase(handle, this);
  const int code = [&] {
    const BeingFreed being_freed(handle, *this);
    return NATIVE(MPI_Win_free)(&handle);
  }();
  handle_ = MPI_WIN_NULL;
  window_.reset();
  {
    const std::lock_guard lock(open_windows().mutex);
    open_windows().all.erase(shared_from_this());
  }
  if (code != MPI_SUCCESS) {
    fail(comm::native_error(code, "MPI_Win_free").failure(), "an attribute's delete callback failed");
  }
}

void SpanningWindow::release_all_locks() {
  const std::lock_guard lock(open_windows().mutex);
  for (const auto& open : open_windows().all) open->window().release_locks();
}

Info SpanningWindow::hints() const {
  Info hints = hints_;
  hints[direct_access_key] = window_->is_direct() ? "true" : "false";
  return hints;
}

void SpanningWindow::take_hints(const Info& given) {
  for (const auto& [key, fallback] : promises()) {
    if (const auto hint = given.find(key); hint != given.end()) hints_[key] = hint->second;
  }
}

std::optional<SpanningWindow::Attribute> SpanningWindow::attribute(int key) {
  const auto base = static_cast<MPI_Aint>(window_->part(window_->members().rank()).base);
  if (key == MPI_WIN_BASE) return Attribute{comm::displaced(nullptr, base), base};
  if (key == MPI_WIN_SIZE) return Attribute{&size_, size_};
  if (key == MPI_WIN_DISP_UNIT) return Attribute{&unit_, unit_};
  if (key == MPI_WIN_CREATE_FLAVOR) return Attribute{&flavor_, flavor_};
  if (key == MPI_WIN_MODEL) return Attribute{&model_, model_};
  return {};
}

void refuse_rank(int rank, const comm::rma::Window& window) {
  fail(Failure::rank, "there is no rank {} in a window of {} ranks", rank, window.members().size());
}

}  // namespace libdpm::api
