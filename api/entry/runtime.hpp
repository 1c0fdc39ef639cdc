#pragma once

// This process's one Runtime. The layers below are handed it, or the part of it that they need.

#include "comm/run/problem.hpp"
#include "dpm/runtime.hpp"

namespace libdpm::api {

/// Null until a call needs it. It is never destroyed: the program may exit while the helper thread runs, or free a
/// communicator after MPI_Finalize.
inline constinit std::atomic<dpm::Runtime*> started_runtime{nullptr};

inline dpm::Runtime* running_runtime() { return started_runtime.load(std::memory_order_acquire); }

inline comm::ProgressEngine* running_engine() {
  dpm::Runtime* const runtime = running_runtime();
  return runtime != nullptr ? &runtime->engine : nullptr;
}

/// For a caller that holds a spanning object, which shows that it runs.
inline comm::ProgressEngine& engine() { return running_runtime()->engine; }

/// Starts it unless it runs.
dpm::Runtime& runtime();

/// The same before a call that meets other processes, which also needs spare descriptors. Gives the rank's problem: the
/// one that it had, or else what has gone wrong here.
comm::Problem prepare_to_meet(comm::Problem problem);

}  // namespace libdpm::api
