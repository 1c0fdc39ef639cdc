#pragma once

#include "comm/native/native_mpi.hpp"

namespace libdpm::api {

/// A reference to the error handler that one of the native objects has now.
class Handler {
 public:
  // MPICH's communicators and windows are both ints, so these cannot be overloads.
  static Handler of_comm(MPI_Comm comm) { return Handler(NATIVE(MPI_Comm_get_errhandler), comm); }
  static Handler of_window(MPI_Win window) { return Handler(NATIVE(MPI_Win_get_errhandler), window); }

  Handler(const Handler&) = delete;
  ~Handler() {
    if (handler_ != MPI_ERRHANDLER_NULL) NATIVE(MPI_Errhandler_free)(&handler_);
  }

  /// MPI_ERRHANDLER_NULL if the object was not valid, which the native MPI has then reported.
  MPI_Errhandler get() const { return handler_; }

 private:
  Handler(auto* ask, auto object) { ask(object, &handler_); }

  MPI_Errhandler handler_ = MPI_ERRHANDLER_NULL;
};

}  // namespace libdpm::api
