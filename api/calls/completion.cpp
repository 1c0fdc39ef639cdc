// Waiting for, testing, starting and freeing requests, alone and in arrays that mix ours with the native MPI's.

#include <algorithm>
#include <span>
#include <vector>

#include "api/entry/export.hpp"
#include "api/entry/pass_on.hpp"
#include "api/entry/runtime.hpp"
#include "api/objects/requests.hpp"
#include "comm/engine/wait.hpp"
#include "comm/native/world.hpp"

/// In a Batch: the native MPI_Testany, say, or its MPI_Request_get_status_any.
#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
#define NATIVE_TEST(kind, ...) \
  (is_peeking_ ? NATIVE(MPI_Request_get_status_##kind)(__VA_ARGS__) : NATIVE(MPI_Test##kind)(__VA_ARGS__))
#else
#define NATIVE_TEST(kind, ...) NATIVE(MPI_Test##kind)(__VA_ARGS__)
#endif

namespace libdpm::api {
namespace {

int conclude(const char* call, Request& request, MPI_Request& handle, MPI_Status* status) {
  std::shared_ptr<const ErrorTarget> target;
  const std::optional<Error> failure = request.conclude(handle, status, target);
  return failure ? target->raise(call, *failure) : MPI_SUCCESS;
}

/// For a request that is not complete, and stays as it is.
int report_interruption(const char* call, const Request& request) {
  const std::optional<Error> interruption = request.pending()->interruption();
  return interruption ? request.pending()->errors->raise(call, *interruption) : MPI_SUCCESS;
}

int test(const char* call, Request& request, MPI_Request& handle, int* flag, MPI_Status* status) {
  *flag = !request.is_active() || request.pending()->is_complete() ||
          (comm::make_progress(running_engine()), request.pending()->is_complete());
  if (!request.is_active()) set_empty_status(status);
  if (!*flag) return report_interruption(call, request);
  return request.is_active() ? conclude(call, request, handle, status) : MPI_SUCCESS;
}

Request* ours_at(const MPI_Request* handle) { return handle == nullptr ? nullptr : Request::find(*handle); }

bool has_ours(int count, const MPI_Request* handles) {
  return handles != nullptr && std::any_of(handles, handles + std::max(count, 0), Request::find);
}

/// Whether this process knows of any other's failure.
bool has_any_failed() {
  const comm::ProgressEngine* engine = running_engine();
  return engine != nullptr && engine->failures() > 0;
}

/// A thread's rounds of progress beside native requests, and the one in which such a request last completed.
struct Pace {
  void note_completion() { last_completion = calls; }

  unsigned calls = 0;
  unsigned last_completion = 0;
};

[[gnu::tls_model("initial-exec")]] thread_local constinit Pace pace;

/// An array of requests, at least one of which is ours.
class Batch {
 public:
  /// One that peeks leaves complete requests as they are.
  enum class Call { tests, waits, peeks };

  Batch(const char* call, Call kind, int count, MPI_Request* handles)
      : call_(call), is_waiting_(kind == Call::waits), is_peeking_(kind == Call::peeks), handles_(handles, count) {
    rte::current_call = call;
    for (int index = 0; index < count; ++index) {
      Request* request = Request::find(handles[index]);
      if (request != nullptr && request->is_active()) ours_.push_back({index, request});
      has_natives_ |= request == nullptr && handles[index] != MPI_REQUEST_NULL;
    }
  }

  /// comm::make_progress() often probes the native MPI and yields, which would hold the native requests up. So beside
  /// those it is called seldom, and only once none has completed for some tens of microseconds.
  void make_progress() const {
    if (!has_natives_) return comm::make_progress(running_engine());
    ++pace.calls;
    if (pace.calls % 32 == 0 && pace.calls - pace.last_completion > 512) return comm::make_progress(running_engine());
    if (comm::ProgressEngine* engine = running_engine(); engine != nullptr && pace.calls % 4 == 0) engine->poll();
  }

  /// The native requests move only while it is called, and nothing wakes a sleeper for them. So for as long as any is
  /// active, this polls without sleeping, as the native MPI's own wait would.
  void wait_until(auto&& is_over) {
    constexpr unsigned polls_until_shown = 1 << 14;
    std::optional<rte::Waiting> shown;
    for (unsigned polls = 1; has_natives_; ++polls) {
      if (is_over()) return;
      make_progress();
      if (polls == polls_until_shown && !shown) shown.emplace();
    }
    shown.reset();
    comm::wait_until(running_engine(), is_over, comm::Expecting::message);
  }

  /// MPI_Testany. The native MPI's code is in `code`.
  bool test_any(int& index, MPI_Status* status, int& code) {
    const bool is_stuck = are_all_stuck();
    for (const Entry& entry : ours_) {
      if (!is_stuck && !entry.request->pending()->is_complete()) continue;
      index = entry.index;
      std::shared_ptr<const ErrorTarget> target;
      const std::optional<Error> failure = collect(entry, status, target);
      code = failure ? target->raise(call_, *failure) : MPI_SUCCESS;
      return true;
    }
    for (const Entry& entry : ours_) {
      if (!has_any_failed()) break;
      const std::optional<Error> interruption = entry.request->pending()->interruption();
      if (!interruption) continue;
      index = entry.index;
      code = entry.request->pending()->errors->raise(call_, *interruption);
      return is_waiting_;
    }
    index = MPI_UNDEFINED;
    if (!has_natives_ && !ours_.empty()) return false;
    int flag = 0;
    code = NATIVE_TEST(any, handles_.size(), handles_.data(), &index, &flag, status);
    if (flag && index != MPI_UNDEFINED) pace.note_completion();
    if (flag && index == MPI_UNDEFINED) has_natives_ = false;
    return code != MPI_SUCCESS || (flag && (index != MPI_UNDEFINED || ours_.empty()));
  }

  bool test_some(int& count, int* indices, MPI_Status* statuses, int& code) {
    count = 0;
    if (has_natives_ || ours_.empty())
      code = NATIVE_TEST(some, handles_.size(), handles_.data(), &count, indices, statuses);
    if (ours_.empty()) return count != 0;
    if (count > 0) pace.note_completion();
    if (count == MPI_UNDEFINED) {
      count = 0;
      has_natives_ = false;
    }
    if (code == MPI_SUCCESS) mark(statuses, 0, count, MPI_SUCCESS);
    const bool is_stuck = are_all_stuck();
    for (const Entry& entry : ours_) {
      if (is_stuck || entry.request->pending()->is_complete()) {
        conclude_into(entry, statuses, count);
      } else if (!has_any_failed() || !note_interruption(entry, statuses, count)) {
        continue;
      }
      indices[count++] = entry.index;
    }
    code = outcome(code);
    return count > 0 || code != MPI_SUCCESS;
  }

  /// A wait concludes the native requests as soon as those are all complete. A test must leave them until ours are too.
  bool test_all(MPI_Status* statuses, int& code) {
    if (is_waiting_ && has_natives_ && !conclude_natives(statuses, code)) return false;
    for (; known_complete_ < ours_.size(); ++known_complete_) {
      Pending& pending = *ours_[known_complete_].request->pending();
      if (comm::ProgressEngine* engine = running_engine(); engine != nullptr && has_natives_ && !pending.is_complete())
        engine->poll();
      if (is_waiting_ ? pending.ends_wait() : pending.is_complete()) continue;
      if (has_natives_) comm::make_native_progress();
      return false;
    }
    if (has_natives_ && !conclude_natives(statuses, code)) return false;
    if (!are_natives_concluded_ && ours_.size() < handles_.size() && statuses != MPI_STATUSES_IGNORE) {
      std::for_each_n(statuses, handles_.size(), [](MPI_Status& status) { set_empty_status(&status); });
    }
    if (code == MPI_SUCCESS) mark(statuses, 0, handles_.size(), MPI_SUCCESS);
    for (const Entry& entry : ours_) conclude_into(entry, statuses, entry.index);
    code = outcome(code);
    return true;
  }

  /// Ends an MPI_Waitall early if a peer has died: the other requests may have depended on it. Those that are not
  /// complete are left as they are, with MPI_ERR_PENDING.
  bool gives_up(MPI_Status* statuses, int& code) {
    if (ours_.empty() || !has_any_failed() || Clock::now() < next_look_) return false;
    // A look at each of thousands of requests would slow down every poll.
    if (ours_.size() > few_requests) next_look_ = deadline_after(Seconds(0.05));
    std::optional<Error> interruption;
    const auto has_lost_peer = [&](const Entry& entry) {
      Pending& pending = *entry.request->pending();
      if (!pending.is_complete()) return (interruption = pending.interruption()).has_value();
      const std::optional<Error> failure = problem_of([&] { pending.collect(MPI_STATUS_IGNORE); });
      return failure && (failure->failure() == Failure::process_aborted || failure->failure() == Failure::revoked);
    };
    const auto first = std::ranges::find_if(ours_, has_lost_peer);
    if (first == ours_.end()) return false;
    if (!are_natives_concluded_) {
      for (std::size_t index = 0; index < handles_.size(); ++index) {
        mark(statuses, index, 1, handles_[index] == MPI_REQUEST_NULL ? MPI_SUCCESS : MPI_ERR_PENDING);
      }
    } else if (code == MPI_SUCCESS) {
      mark(statuses, 0, handles_.size(), MPI_SUCCESS);
    }
    for (const Entry& entry : ours_) {
      mark(statuses, entry.index, 1, MPI_ERR_PENDING);
      if (interruption && &entry == &*first) {
        note_failure(entry, *interruption, entry.request->pending()->errors, statuses, entry.index);
      } else if (entry.request->pending()->is_complete()) {
        conclude_into(entry, statuses, entry.index);
      } else {
        note_interruption(entry, statuses, entry.index);
      }
    }
    code = outcome(MPI_SUCCESS);
    return true;
  }

 private:
  static constexpr std::size_t few_requests = 64;

  struct Entry {
    int index;
    Request* request;
  };

  /// Whether the native MPI is done with its requests, or has failed.
  bool conclude_natives(MPI_Status* statuses, int& code) {
    int flag = 0;
    code = NATIVE_TEST(all, handles_.size(), handles_.data(), &flag, statuses);
    if (flag) pace.note_completion();
    are_natives_concluded_ = flag || code != MPI_SUCCESS;
    has_natives_ = !are_natives_concluded_;
    return are_natives_concluded_;
  }

  bool are_all_stuck() const {
    const auto is_stuck = [](const Entry& entry) { return entry.request->pending()->is_stuck(); };
    return is_waiting_ && !has_natives_ && std::ranges::all_of(ours_, is_stuck);
  }

  static void mark(MPI_Status* statuses, int first, int count, int code) {
    if (statuses == MPI_STATUSES_IGNORE) return;
    for (int slot = first; slot < first + count; ++slot) statuses[slot].MPI_ERROR = code;
  }

  std::optional<Error> collect(const Entry& entry, MPI_Status* status, std::shared_ptr<const ErrorTarget>& target) {
    if (!is_peeking_) return entry.request->conclude(handles_[entry.index], status, target);
    target = entry.request->pending()->errors;
    return problem_of([&] { entry.request->pending()->collect(status); });
  }

  void conclude_into(const Entry& entry, MPI_Status* statuses, int slot) {
    std::shared_ptr<const ErrorTarget> target;
    const std::optional<Error> failure =
        collect(entry, statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[slot], target);
    if (!failure) return mark(statuses, slot, 1, MPI_SUCCESS);
    note_failure(entry, *failure, std::move(target), statuses, slot);
  }

  /// Whether there is one.
  bool note_interruption(const Entry& entry, MPI_Status* statuses, int slot) {
    const Pending& pending = *entry.request->pending();
    const std::optional<Error> interruption = pending.interruption();
    if (interruption) note_failure(entry, *interruption, pending.errors, statuses, slot);
    return interruption.has_value();
  }

  void note_failure(const Entry& entry, const Error& failure, std::shared_ptr<const ErrorTarget> target,
                    MPI_Status* statuses, int slot) {
    mark(statuses, slot, 1, error_code(call_, failure));
    if (failed_target_) return;
    failed_target_ = std::move(target);
    failure_text_ = fmt::format("{}: request {}: {}", call_, entry.index, failure.what());
  }

  int outcome(int native_code) const {
    if (!failed_target_) return native_code;
    // Programs compare with this class itself, and find the causes in the statuses.
    failed_target_->handle(MPI_ERR_IN_STATUS, failure_text_);
    return MPI_ERR_IN_STATUS;
  }

  const char* call_;
  bool is_waiting_;
  bool is_peeking_;
  std::span<MPI_Request> handles_;
  boost::container::small_vector<Entry, few_requests> ours_;
  /// Native requests that may still be active.
  bool has_natives_ = false;
  bool are_natives_concluded_ = false;
  std::size_t known_complete_ = 0;
  Deadline next_look_{};
  std::shared_ptr<const ErrorTarget> failed_target_;
  std::string failure_text_;
};

/// Gives `work` the Batch, and the code to return.
int with_batch(const char* call, Batch::Call kind, int count, const MPI_Request* handles, auto&& work) {
  try {
    Batch batch(call, kind, count, const_cast<MPI_Request*>(handles));
    if (kind != Batch::Call::waits) batch.make_progress();
    int code = MPI_SUCCESS;
    work(batch, code);
    return code;
  } catch (const std::bad_alloc&) {
    for (const MPI_Request handle : std::span(handles, count)) {
      const Request* request = Request::find(handle);
      if (request != nullptr && request->pending() != nullptr)
        return request->pending()->errors->raise_out_of_memory(call);
    }
    return CommErrors().raise_out_of_memory(call);
  }
}

}  // namespace
}  // namespace libdpm::api

using namespace libdpm;
using namespace libdpm::api;

DPM_ENTRY(MPI_Wait, (MPI_Request * handle, MPI_Status* status)) {
  Request* request = ours_at(handle);
  if (request == nullptr || !request->is_active()) return PASS_ON(MPI_Wait, handle, status);
  rte::current_call = "MPI_Wait";
  Pending& pending = *request->pending();
  std::optional<Error> interruption;
  comm::wait_until(
      running_engine(), [&] { return pending.ends_wait() || (interruption = pending.interruption()); },
      comm::Expecting::message);
  if (interruption) return pending.errors->raise("MPI_Wait", *interruption);
  return conclude("MPI_Wait", *request, *handle, status);
}

DPM_ENTRY(MPI_Test, (MPI_Request * handle, int* flag, MPI_Status* status)) {
  Request* request = ours_at(handle);
  if (request == nullptr || flag == nullptr) return NATIVE(MPI_Test)(handle, flag, status);
  return test("MPI_Test", *request, *handle, flag, status);
}

DPM_ENTRY(MPI_Request_get_status, (MPI_Request handle, int* flag, MPI_Status* status)) {
  Request* request = Request::find(handle);
  if (request == nullptr || !request->is_active() || flag == nullptr) {
    return NATIVE(MPI_Request_get_status)(handle, flag, status);
  }
  return with_request("MPI_Request_get_status", *request, [&] {
    comm::make_progress(running_engine());
    *flag = request->pending()->is_complete();
    if (*flag) return request->pending()->collect(status);
    if (const std::optional<Error> interruption = request->pending()->interruption()) throw Error(*interruption);
  });
}

DPM_ENTRY(MPI_Waitany, (int count, MPI_Request handles[], int* index, MPI_Status* status)) {
  if (!has_ours(count, handles) || index == nullptr) return PASS_ON(MPI_Waitany, count, handles, index, status);
  return with_batch("MPI_Waitany", Batch::Call::waits, count, handles, [&](Batch& batch, int& code) {
    batch.wait_until([&] { return batch.test_any(*index, status, code); });
  });
}

DPM_ENTRY(MPI_Testany, (int count, MPI_Request handles[], int* index, int* flag, MPI_Status* status)) {
  if (!has_ours(count, handles) || index == nullptr || flag == nullptr) {
    return NATIVE(MPI_Testany)(count, handles, index, flag, status);
  }
  return with_batch("MPI_Testany", Batch::Call::tests, count, handles,
                    [&](Batch& batch, int& code) { *flag = batch.test_any(*index, status, code); });
}

DPM_ENTRY(MPI_Waitsome, (int count, MPI_Request handles[], int* done, int indices[], MPI_Status statuses[])) {
  if (!has_ours(count, handles) || done == nullptr || indices == nullptr) {
    return PASS_ON(MPI_Waitsome, count, handles, done, indices, statuses);
  }
  return with_batch("MPI_Waitsome", Batch::Call::waits, count, handles, [&](Batch& batch, int& code) {
    batch.wait_until([&] { return batch.test_some(*done, indices, statuses, code); });
  });
}

DPM_ENTRY(MPI_Testsome, (int count, MPI_Request handles[], int* done, int indices[], MPI_Status statuses[])) {
  if (!has_ours(count, handles) || done == nullptr || indices == nullptr) {
    return NATIVE(MPI_Testsome)(count, handles, done, indices, statuses);
  }
  return with_batch("MPI_Testsome", Batch::Call::tests, count, handles,
                    [&](Batch& batch, int& code) { batch.test_some(*done, indices, statuses, code); });
}

DPM_ENTRY(MPI_Waitall, (int count, MPI_Request handles[], MPI_Status statuses[])) {
  if (!has_ours(count, handles)) return PASS_ON(MPI_Waitall, count, handles, statuses);
  return with_batch("MPI_Waitall", Batch::Call::waits, count, handles, [&](Batch& batch, int& code) {
    batch.wait_until([&] { return batch.test_all(statuses, code) || batch.gives_up(statuses, code); });
  });
}

DPM_ENTRY(MPI_Testall, (int count, MPI_Request handles[], int* flag, MPI_Status statuses[])) {
  if (!has_ours(count, handles) || flag == nullptr) return NATIVE(MPI_Testall)(count, handles, flag, statuses);
  return with_batch("MPI_Testall", Batch::Call::tests, count, handles, [&](Batch& batch, int& code) {
    *flag = batch.test_all(statuses, code);
    if (!*flag) batch.gives_up(statuses, code);
  });
}

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
namespace {

/// The first headers with these calls left the const out.
using Handles = Parameter<decltype(MPI_Request_get_status_any), 1>;

}  // namespace

DPM_ENTRY(MPI_Request_get_status_any, (int count, Handles handles, int* index, int* flag, MPI_Status* status)) {
  if (!has_ours(count, handles) || index == nullptr || flag == nullptr) {
    return NATIVE(MPI_Request_get_status_any)(count, handles, index, flag, status);
  }
  return with_batch("MPI_Request_get_status_any", Batch::Call::peeks, count, handles,
                    [&](Batch& batch, int& code) { *flag = batch.test_any(*index, status, code); });
}

DPM_ENTRY(MPI_Request_get_status_some, (int count, Handles handles, int* done, int indices[], MPI_Status* statuses)) {
  if (!has_ours(count, handles) || done == nullptr || indices == nullptr) {
    return NATIVE(MPI_Request_get_status_some)(count, handles, done, indices, statuses);
  }
  return with_batch("MPI_Request_get_status_some", Batch::Call::peeks, count, handles,
                    [&](Batch& batch, int& code) { batch.test_some(*done, indices, statuses, code); });
}

DPM_ENTRY(MPI_Request_get_status_all, (int count, Handles handles, int* flag, MPI_Status* statuses)) {
  if (!has_ours(count, handles) || flag == nullptr)
    return NATIVE(MPI_Request_get_status_all)(count, handles, flag, statuses);
  return with_batch("MPI_Request_get_status_all", Batch::Call::peeks, count, handles,
                    [&](Batch& batch, int& code) { *flag = batch.test_all(statuses, code); });
}
#endif

#ifdef DPM_HAS_MPIX_REQUEST_IS_COMPLETE
// It gives a truth value, so it has no way to refuse.
DPM_ENTRY(MPIX_Request_is_complete, (MPI_Request handle)) {
  Request* request = Request::find(handle);
  if (request == nullptr) return NATIVE(MPIX_Request_is_complete)(handle);
  return !request->is_active() || request->pending()->is_complete();
}
#endif

DPM_ENTRY(MPI_Start, (MPI_Request * handle)) {
  Request* request = ours_at(handle);
  if (request == nullptr) return NATIVE(MPI_Start)(handle);
  return with_request("MPI_Start", *request, [&] { request->start(); });
}

DPM_ENTRY(MPI_Startall, (int count, MPI_Request handles[])) {
  if (!has_ours(count, handles)) return NATIVE(MPI_Startall)(count, handles);
  for (MPI_Request& handle : std::span(handles, count)) {
    Request* request = Request::find(handle);
    const int code = request == nullptr ? NATIVE(MPI_Start)(&handle)
                                        : with_request("MPI_Startall", *request, [&] { request->start(); });
    if (code != MPI_SUCCESS) return code;
  }
  return MPI_SUCCESS;
}

DPM_ENTRY(MPI_Cancel, (MPI_Request * handle)) {
  Request* request = ours_at(handle);
  if (request == nullptr) return NATIVE(MPI_Cancel)(handle);
  return with_request("MPI_Cancel", *request, [&] {
    if (request->is_active()) request->pending()->cancel();
  });
}

DPM_ENTRY(MPI_Request_free, (MPI_Request * handle)) {
  Request* request = ours_at(handle);
  if (request == nullptr) return NATIVE(MPI_Request_free)(handle);
  return with_request("MPI_Request_free", *request, [&] { request->free(*handle); });
}
