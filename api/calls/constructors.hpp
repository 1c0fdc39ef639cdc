#pragma once

#include "api/objects/spanning.hpp"

namespace libdpm::api {

/// The frame of every blocking call that makes a communicator from a spanning one. `check` throws for bad arguments,
/// and `build` gets that problem, or the want of a handle, to share with the other ranks.
void construct(const Spanning& original, MPI_Comm* result, auto&& check, auto&& build) {
  StandIn stand_in;
  const comm::Problem problem = problem_of([&] {
    require(result, "newcomm");
    check();
    stand_in.reserve(original.handle());
  });
  comm::CommunicatorPtr made = build(problem);
  *result = Spanning::publish(std::move(stand_in), std::move(made));
}

}  // namespace libdpm::api
