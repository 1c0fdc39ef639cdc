#include "rte/process/wrapper.hpp"

#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/keys/command.hpp"
#include "rte/keys/debugging_values.hpp"

namespace libdpm::rte {

void wrap(Command& command, int rank) {
  const auto variable = [&](const char* name) {
    const auto found = command.environment.find(name);
    return found == command.environment.end() ? std::string() : found->second;
  };
  if (!has_parent(command.environment)) return;
  ProgramSpec wrapper{.arguments = wrapper_words(variable(settings::wrapper.name)),
                      .environment = {"PATH=" + variable("PATH")},
                      .folder = command.folder};
  if (wrapper.arguments.empty() || !is_debugged(variable(settings::debug_ranks.name), rank)) return;
  // The wrapper would not find the program by the spawn's rules.
  command.arguments.front() = command.executable;
  command.arguments.insert(command.arguments.begin(), wrapper.arguments.begin(), wrapper.arguments.end());
  try {
    command.executable = find_executable(wrapper);
  } catch (const Error& error) {
    fail(Failure::spawn, "{}: {}", settings::wrapper.name, error.what());
  }
}

}  // namespace libdpm::rte
