#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rte/hosts/allocation.hpp"
#include "rte/job/layout.hpp"
#include "rte/job/soft.hpp"

namespace libdpm::rte {

/// The most ranks of one job. The largest machines run about ten million, and none starts them by a spawn.
inline constexpr int job_size_limit = 1 << 20;

/// One program of a job, with every path resolved and checked.
struct ProgramSpec {
  /// Empty for a command that only other hosts can look for.
  std::string executable;
  /// With argv[0].
  std::vector<std::string> arguments;
  /// NAME=value, on top of the job's environment. A later entry overrides an earlier one.
  std::vector<std::string> environment;
  std::string folder;
  /// The most processes wanted.
  int processes = 1;
  /// The numbers of processes that will do. Empty: `processes` alone.
  std::vector<CountRange> soft;
  /// Where it may run. Empty: wherever the allocation has room.
  std::vector<Host> hosts;
  /// The key that named those hosts, for messages.
  std::string hosts_key;
  /// These join the hosts on which later jobs may run.
  std::vector<Host> added_hosts;
  /// The machine type that its hosts must have, as `uname -m` prints it. Empty: any.
  std::string architecture;
  /// Copy the executable to other hosts, rather than expect it there.
  bool ships_executable = false;
  /// Absolute paths of files to copy into the working folder on each host.
  std::vector<std::string> shipped_files;
  /// The libdpm.so that fits it. Empty: the job's.
  std::string library;

  bool operator==(const ProgramSpec&) const = default;
  void serialize(auto& archive) {
    archive(executable, arguments, environment, folder, processes, soft, hosts, hosts_key, added_hosts, architecture,
            ships_executable, shipped_files, library);
  }
};

/// How a rank's MPI_Init talks to its process manager.
enum class Protocol : std::uint8_t { pmix, pmi1, pmi2, mvapich, gmpi };

/// A family of MPI libraries with one binary interface. libdpm is built once for each.
enum class MpiFamily : std::uint8_t { openmpi, mpich };

/// Where the ranks' standard streams lead.
struct StreamSpec {
  /// Ranks that get a copy of the parent's standard input. The others read nothing.
  std::vector<int> input_ranks;
  bool input_to_all = false;
  /// An existing folder, in which rank R of job J writes J.R.out and J.R.err. Empty: the parent's streams.
  std::string output_folder;
  /// Each line of output starts with "[R] ".
  bool tagged = false;

  bool gives_input_to(int rank) const { return input_to_all || std::ranges::count(input_ranks, rank) > 0; }

  bool operator==(const StreamSpec&) const = default;
  void serialize(auto& archive) { archive(input_ranks, input_to_all, output_folder, tagged); }
};

/// All that a process manager needs to start a job.
struct JobSpec {
  std::vector<ProgramSpec> programs;
  /// The job runs on if its parent fails.
  bool detached = false;
  /// `dpm run` starts it, so it is the first job of its tree rather than a child of that.
  bool is_root = false;
  /// Each rank is a singleton of its native MPI, and may fail or leave alone.
  bool resilient = false;
  Layout layout;
  /// What the batch system or the user has granted to the job's tree, as the requester sees it.
  Allocation allocation;
  /// For the first job of a tree: what is granted to the later ones, which depends on its own hosts and size.
  std::optional<Allocation> descendants_allocation;
  StreamSpec streams;

  /// The MPI that the programs were built for.
  MpiFamily mpi{};
  /// A key has said so. Only the requester knows this.
  bool is_mpi_given = false;
  /// The libdpm.so for that MPI.
  std::string library;
  /// Where that MPI is installed, on every host. Empty: where the build found it.
  std::string mpi_prefix;
  /// Unset: the usual one of the programs' MPI.
  std::optional<Protocol> protocol;
  /// The programs never call MPI_Init.
  bool non_mpi = false;

  /// Keep the next job like this one started and parked. Unset: as DPM_STANDBY says.
  std::optional<bool> standby;
  /// How long the spawn may take. Unset: as DPM_TIMEOUT says.
  std::optional<double> timeout_seconds;
  /// "mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return", or empty.
  std::string initial_errhandler;

  /// Whether the ranks will load libdpm and connect to their parent.
  bool connects_back() const { return !non_mpi && protocol != Protocol::mvapich && protocol != Protocol::gmpi; }

  bool operator==(const JobSpec&) const = default;
  void serialize(auto& archive) {
    archive(programs, detached, is_root, resilient, layout, allocation, descendants_allocation, streams, mpi, library,
            mpi_prefix, protocol, non_mpi, standby, timeout_seconds, initial_errhandler);
  }
};

}  // namespace libdpm::rte
