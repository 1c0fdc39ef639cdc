#pragma once

// Where libdpm's own files are. A build folder and an installed tree look alike: bin/dpm and lib/libdpm.so, with the
// trees for other MPIs in sibling folders named after them.

#include <string>
#include <string_view>

#include "rte/job/job_spec.hpp"

namespace libdpm::rte {

/// "openmpi" or "mpich"
std::string_view to_string(MpiFamily mpi);

/// "openmpi", "mpich" or "mpi-abi"
std::string_view build_name();

/// The family of the MPI that this process has loaded, or else of the one that this build is for.
MpiFamily built_for();

/// The mpiexec that the build found beside the MPI that it is for.
std::string built_mpiexec();

/// For the loader, before any other call: the MPI that this process has loaded.
void note_native_mpi(MpiFamily mpi, const char* library);

/// Where the MPI with that C library is installed, if a build needs to be told: empty for the build's own MPI, and
/// for one with no bin/mpiexec.
std::string foreign_prefix(const std::string& mpi_library, const std::string& library);

/// The same for the MPI that this process has loaded.
std::string native_prefix();

/// What a build has recorded of the MPI that it is for.
struct BuildRecord {
  std::string mpi_library;
  std::string mpiexec;
  MpiFamily mpi{};
};

/// Of any build's libdpm.so. Throws Error(Failure::spawn) if its tree does not say.
BuildRecord record_of(const std::string& library);

/// The mpiexec that goes with any build's libdpm.so. Throws Error(Failure::spawn) if its tree does not say.
std::string mpiexec_for(const std::string& library);

/// The folder that holds this build's bin/ and lib/.
std::string installation_folder();

/// The libdpm.so that is built for `mpi`. Throws Error(Failure::spawn) if it is the other MPI's and is not there.
std::string library_for(MpiFamily mpi);

}  // namespace libdpm::rte
