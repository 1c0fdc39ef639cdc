#pragma once

// Picks, among the installed builds of libdpm, the one for a program's MPI. It asks the dynamic linker which libraries
// the program would get, and runs none of the program's code.

#include <optional>
#include <string>
#include <vector>

#include "rte/job/job_spec.hpp"

namespace libdpm::rte {

/// The libdpm.so of each: this build's, DPM_OTHER_LIBRARY, and those of the sibling folders whose names start with
/// openmpi, mpich or mpi-abi. A sibling counts if it belongs to this build's owner, to root or to the user.
std::vector<std::string> installed_builds();

struct Build {
  MpiFamily mpi{};
  /// Its libdpm.so. Empty if no build fits, and then `misfit` names both MPIs and the way out.
  std::string library;
  /// As in JobSpec.
  std::string mpi_prefix;
  std::string misfit;
};

/// Nothing if the program shows no MPI, as a shell script does not. It looks through a wrapper such as env or valgrind
/// at its arguments, and through Python at its mpi4py. That takes some milliseconds.
std::optional<Build> build_for(const ProgramSpec& program);

/// Sets the job's MPI and each program's library, as far as the programs tell. Throws Error(Failure::spawn) if they
/// need different builds and `may_mix` is false.
void use_fitting_builds(JobSpec& job, bool may_mix);

}  // namespace libdpm::rte
