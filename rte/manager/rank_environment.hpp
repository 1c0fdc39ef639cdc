#pragma once

#include "rte/job/job_spec.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::rte {

class Job;

Protocol protocol_of(const JobSpec& spec);

/// What a program's ranks get wherever they run: the parent's environment, the program's own, libdpm and a
/// LaunchEnvironment.
Environment program_environment(const Job& job, int program);

/// What Open MPI fills MPI_INFO_ENV from. Empty for a program of another MPI.
Environment program_identity(const Job& job, int index);

/// What the native MPI needs in a job that runs on this host alone or is resilient, and keeps its files in `folder`.
void add_local_variables(Environment& environment, const Job& job, int rank, const std::string& folder);

/// Whether its ranks may start as singletons (rte/startup/singleton.hpp).
bool may_be_singleton(const Job& job);

/// The WorldPlan for all ranks of a resilient job. Empty for any other.
Environment world_variables(const Job& job);

/// What tells a rank of a resilient job, and its scripts, which one it is in the job and on its host.
void add_place_variables(Environment& environment, const Job& job, int rank, int local_rank, int local_size);

}  // namespace libdpm::rte
