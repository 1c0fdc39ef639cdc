#pragma once

// A process manager knows the process that it has started. If that is a wrapper, the rank is another process, which may
// have left the wrapper's session, outlived it, or lost its descriptors. So before MPI_Init such a rank checks in: it
// connects to a socket of its job's, and keeps the connection for life.
//
// The rank sends its number as an int. The answer is one byte, with a socket for PMI if the job uses that. The rank
// sends its ExitNotice when it finalizes or aborts. Every singleton (singleton.hpp) checks in, having no bootstrap
// protocol.

#include <sys/types.h>

#include <string>

namespace libdpm::rte {

inline constexpr const char* check_in_variable = "DPM_BIRTH_CHECK_IN";

struct ExitNotice {
  enum class Kind : int { finalized, aborted };
  Kind kind = Kind::finalized;
  int exit_code = 0;
};

/// Whether a rank without a wrapper checks in too. Its bootstrap protocol tells as much to whoever serves that.
enum class CheckIn { behind_wrappers, always };

/// That variable's value. The process that `starter` has itself started need not check in; with 0, every rank must.
std::string check_in_address(const std::string& socket, int rank, pid_t starter);

/// Checks in if the environment asks for that. From then on the kernel kills this process if the manager hangs up or
/// dies. Call it before the MPI library starts.
/// False if this call has not checked in.
bool check_in(CheckIn when);

/// Says that this rank has finalized, if it has checked in.
void check_out();

/// Has the manager end every rank of this job, with that exit code. For singletons; any thread may call it.
void report_abort(int exit_code);

}  // namespace libdpm::rte
