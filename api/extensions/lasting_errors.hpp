#pragma once

#include <memory>

#include "api/entry/errors.hpp"

namespace libdpm::api {

/// Where the errors of a request on this communicator go, whoever owns it. The program may free it meanwhile.
std::shared_ptr<const ErrorTarget> lasting_errors_of(MPI_Comm comm);

}  // namespace libdpm::api
