#include "api/entry/errors.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "api/entry/export.hpp"
#include "api/entry/public.hpp"
#include "comm/native/native_mpi.hpp"
#include "comm/native/world.hpp"
#include "rte/base/log.hpp"
#include "rte/base/settings.hpp"
#include "rte/startup/singleton.hpp"
#include "rte/workarounds/mpich.hpp"

namespace libdpm::api {
namespace {

bool is_ulfm_class(int code) {
  return code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_PROC_FAILED_PENDING || code == MPIX_ERR_REVOKED;
}

int class_for(Failure failure) {
  if (failure == Failure::revoked) return MPIX_ERR_REVOKED;
  if (failure == Failure::process_failed_pending) return MPIX_ERR_PROC_FAILED_PENDING;
  if (failure == Failure::process_aborted && follows_ulfm()) return MPIX_ERR_PROC_FAILED;
  return comm::native_error_class(failure);
}

/// Error codes with our own words. The native MPI numbers them, so that MPI_Error_class works and nothing clashes. The
/// words stay here, since MPICH does not keep those of a code in one of its own classes.
class Codes {
 public:
  int code_for(int error_class, const std::string& text) {
    const std::lock_guard lock(mutex_);
    // Programs written for Open MPI compare a code with these classes directly. Each has the words of its last error.
    if (is_ulfm_class(error_class)) return texts_.insert_or_assign(error_class, text).first->first;
    std::deque<int>& recent = by_class_[error_class];
    const auto same = std::ranges::find_if(recent, [&](int code) { return texts_[code] == text; });
    if (same != recent.end()) return *same;
    int code = error_class;
    if (recent.size() == codes_per_class) {
      code = recent.front();
      recent.pop_front();
    } else if (!comm::is_world_open() || NATIVE(MPI_Add_error_code)(error_class, &code) != MPI_SUCCESS) {
      return error_class;
    }
    recent.push_back(code);
    texts_[code] = text;
    return code;
  }

  std::optional<std::string> text_of(int code) {
    const std::lock_guard lock(mutex_);
    const auto known = texts_.find(code);
    return known == texts_.end() ? std::nullopt : std::optional(known->second);
  }

 private:
  // After this many different errors of a class, the oldest code is used again. MPICH has 8,192 in all.
  static constexpr std::size_t codes_per_class = 128;

  std::mutex mutex_;
  std::map<int, std::deque<int>> by_class_;
  std::map<int, std::string> texts_{
      {MPIX_ERR_PROC_FAILED, "a process has failed"},
      {MPIX_ERR_PROC_FAILED_PENDING,
       "a process that could send the message has failed, and the receive is still pending"},
      {MPIX_ERR_REVOKED, "the communicator has been revoked"}};
};

Codes& codes() {
  static auto* const instance = new Codes;  // programs report errors from their own static destructors
  return *instance;
}

std::string describe(const char* call, const Error& error) { return fmt::format("{}: {}", call, error.what()); }

}  // namespace

int class_of(int code) { return is_ulfm_class(code) ? code : comm::class_of(code); }

int error_code(int error_class, const std::string& text) { return codes().code_for(error_class, text); }

int error_code(const char* call, const Error& error) {
  return error_code(class_for(error.failure()), describe(call, error));
}

bool follows_ulfm() {
  if (!comm::is_world_open()) return false;
  static const bool follows = is_resilient(comm::world().self.job) || rte::settings::ulfm.is_on();
  return follows;
}

bool is_fatal(MPI_Errhandler handler) {
#ifdef MPI_ERRORS_ABORT
  if (handler == MPI_ERRORS_ABORT) return true;
#endif
  return handler == MPI_ERRORS_ARE_FATAL;
}

int abort_native_mpi(MPI_Comm comm, int code) {
  if (const int refusal = NATIVE(MPI_Abort)(comm, code); refusal != MPI_SUCCESS) return refusal;
  rte::finish_abort(code);
}

void die(int code, const std::string& text) {
  rte::report(text);
  rte::abort_if_singleton(comm::is_world_open() ? class_of(code) : EXIT_FAILURE);
  if (comm::is_world_open()) abort_native_mpi(comm::world().comm, class_of(code));
  std::_Exit(EXIT_FAILURE);
}

int ErrorTarget::raise(const char* call, const Error& error) const {
  const std::string text = describe(call, error);
  const int code = error_code(class_for(error.failure()), text);
  if (error.failure() == Failure::no_memory) set_memory_aside();
  handle(code, text);
  return code;
}

int ErrorTarget::raise_current(const char* call) const {
  try {
    try {
      throw;
    } catch (const Error& error) {
      return raise(call, error);
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& problem) {
      return raise(call, {Failure::internal, problem.what()});
    }
  } catch (const std::bad_alloc&) {
    return raise_out_of_memory(call);
  }
}

int ErrorTarget::raise_out_of_memory(const char* call) const {
  try {
    return raise(call, out_of_memory());
  } catch (const std::bad_alloc&) {
    // Even the reserve is used up. A string this short needs no heap.
    handle(MPI_ERR_NO_MEM, "out of memory");
    return MPI_ERR_NO_MEM;
  }
}

int ErrorTarget::refuse(const char* call) const {
  return raise(call, {Failure::unsupported_operation, "libdpm does not support this call on objects that span jobs"});
}

}  // namespace libdpm::api

DPM_ENTRY(MPI_Error_class, (int code, int* error_class)) {
  if (!libdpm::api::is_ulfm_class(code) || error_class == nullptr) return NATIVE(MPI_Error_class)(code, error_class);
  *error_class = code;
  return MPI_SUCCESS;
}

DPM_ENTRY(MPI_Error_string, (int code, char* text, int* length)) {
  const std::optional<std::string> ours = libdpm::api::codes().text_of(code);
  if (!ours || text == nullptr || length == nullptr) return NATIVE(MPI_Error_string)(code, text, length);
  *length = static_cast<int>(ours->copy(text, MPI_MAX_ERROR_STRING - 1));
  text[*length] = '\0';
  return MPI_SUCCESS;
}
