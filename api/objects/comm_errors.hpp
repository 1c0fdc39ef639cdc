#pragma once

#include "api/entry/errors.hpp"

namespace libdpm::api {

/// A communicator's handler, whoever owns the communicator.
class CommErrors final : public ErrorTarget {
 public:
  /// With no valid communicator, it is the one that the native MPI uses for such errors.
  explicit CommErrors(MPI_Comm comm = MPI_COMM_NULL) : comm_(comm) {}
  void handle(int code, const std::string& text) const override;

 private:
  MPI_Comm comm_;
};

}  // namespace libdpm::api
