#pragma once

// What the user has told the launcher that started the first job of this process's tree.

#include "rte/base/bytes.hpp"
#include "rte/base/info.hpp"
#include "rte/hosts/hosts.hpp"

namespace libdpm::rte {

struct LauncherOptions {
  std::vector<Host> hosts;
  /// The option or variable that names them.
  std::string source;
  /// What is wrong with them, if anything.
  std::string problem;
  /// As Allocation::launcher_variables.
  Info variables;
  bool oversubscribe = false;
  /// The first job's size, and how many of its ranks are on this host. Zero if the launcher does not say.
  int ranks = 0;
  int local_ranks = 0;

  void serialize(auto& archive) { archive(hosts, source, problem, variables); }
};

/// No launcher passes its hosts on, so they are read, once, from the command line of the mpiexec that this process
/// descends from, or else from the MPI's default host file. A process that a manager has started gets none.
LauncherOptions launcher_options();

/// For `dpm run`, which is the launcher.
void set_launcher_options(LauncherOptions options);

// Only ranks on mpiexec's own host can read its command line. In MPI_Init, one of those tells the others.

/// The same on all ranks of a job: mpiexec has put it on several hosts.
bool must_share_launcher_options();
/// Empty unless this process descends from mpiexec itself.
Bytes offer_launcher_options();
void accept_launcher_options(ByteView offer);

/// The first of these variables that holds a positive number.
std::optional<int> number_in(std::initializer_list<const char*> variables);

/// Empty if it is unset.
std::string text_in(const char* variable);

}  // namespace libdpm::rte
