#pragma once

// Where libdpm's own files are. A build folder and an installed tree look alike: bin/dpm and lib/libdpm.so, with the
// tree for the other MPI in a sibling folder named after it.

#include <string>
#include <string_view>

#include "rte/launch/job_spec.hpp"

namespace libdpm::rte {

/// "openmpi" or "mpich"
std::string_view to_string(HostMpi mpi);

/// The MPI that this build is for.
HostMpi built_for();

/// The mpiexec that the build found beside that MPI.
std::string_view built_mpiexec();

/// The mpiexec that goes with any build's libdpm.so. Throws Error(Failure::spawn) if its tree does not say.
std::string mpiexec_for(const std::string& library);

/// The folder that holds this build's bin/ and lib/.
std::string installation_folder();

/// The libdpm.so that is built for `mpi`. Throws Error(Failure::spawn) if it is the other MPI's and is not there.
std::string library_for(HostMpi mpi);

}  // namespace libdpm::rte
