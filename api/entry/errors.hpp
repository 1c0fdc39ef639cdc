#pragma once

// Where an Error becomes an MPI error.

#include <mpi.h>

#include <optional>
#include <string>

#include "comm/run/problem.hpp"
#include "rte/inspect/activity.hpp"

namespace libdpm::api {

/// Something with an MPI error handler.
class ErrorTarget {
 public:
  /// Invokes the handler with `code`, which stands for `text`. A fatal handler does not return.
  virtual void handle(int code, const std::string& text) const = 0;

  /// Invokes the handler, and gives the code that the call returns.
  int raise(const char* call, const Error& error) const;
  /// The same for the exception that is being handled.
  int raise_current(const char* call) const;
  int raise_out_of_memory(const char* call) const;
  int refuse(const char* call) const;

 protected:
  ~ErrorTarget() = default;
};

/// Runs a call's work, and returns its error code.
[[gnu::always_inline]] inline int guard(const char* call, const ErrorTarget& target, auto&& work) {
  rte::current_call = call;
  try {
    work();
    return MPI_SUCCESS;
  } catch (const std::exception&) {
    return target.raise_current(call);
  }
}

using comm::problem_of;

/// A code of that class, for which MPI_Error_string gives the text.
int error_code(int error_class, const std::string& text);
int error_code(const char* call, const Error& error);

/// Whether a process's failure has ULFM's error classes: in a resilient job, or on request.
bool follows_ulfm();

/// Whether this handler ends the job.
bool is_fatal(MPI_Errhandler handler);

/// The class of an error code, ULFM's included.
int class_of(int code);

/// The native MPI_Abort. It returns only if the native MPI refuses the call.
int abort_native_mpi(MPI_Comm comm, int code);

/// Says why, and ends this job.
[[noreturn]] void die(int code, const std::string& text);

/// Throws Error(Failure::argument) for a null pointer.
template <class Value>
Value& require(Value* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]]
    fail(Failure::argument, "the argument {} is a null pointer", name);
  return *pointer;
}

}  // namespace libdpm::api
