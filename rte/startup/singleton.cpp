#include "rte/startup/singleton.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "rte/allocation/first_launcher.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/startup/check_in.hpp"
#include "rte/workarounds/open_mpi.hpp"

namespace libdpm::rte {
namespace {

/// Holds the folder.
constexpr const char* offer_variable = "DPM_BIRTH_SINGLETON";

bool has_accepted = false;
Environment hidden;

bool is_singleton() { return has_accepted || is_resilient_rank(); }

}  // namespace

Environment open_mpi_singleton_variables(const std::string& folder) {
  return {
      // Otherwise it starts a daemon, or takes a batch system's variables for its launcher's.
      {"OMPI_MCA_schizo", "orte"},
      {"OMPI_MCA_ess", "singleton"},
      {"OMPI_MCA_ess_singleton_isolated", "1"},
      {session_folder_variable, folder},
  };
}

void offer_singleton_start(Environment& environment, const std::string& folder) {
  for (const auto& [name, value] : open_mpi_singleton_variables(folder)) {
    if (environment.contains(name)) return;
  }
  environment[offer_variable] = folder;
}

void prepare_singleton_start() {
  const std::string folder = text_in(offer_variable);
  has_accepted = !folder.empty() && check_in(CheckIn::always);
  if (has_accepted) replace_own_defaults(open_mpi_singleton_variables(folder));
  if (!is_singleton()) return;
  for (const char* name : variables_that_stop_a_singleton) {
    if (const char* value = std::getenv(name)) hidden[name] = value;
    unsetenv(name);
  }
}

void finish_singleton_start() {
  for (const auto& [name, value] : std::exchange(hidden, {})) setenv(name.c_str(), value.c_str(), 1);
}

void abort_if_singleton(int exit_code) {
  if (!is_singleton()) return;
  std::fflush(nullptr);
  report_abort(exit_code);
  _exit(exit_code);
}

}  // namespace libdpm::rte
