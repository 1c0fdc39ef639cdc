#include "rte/keys/debugging.hpp"

#include "rte/base/settings.hpp"
#include "rte/keys/command.hpp"
#include "rte/keys/debugging_values.hpp"
#include "rte/keys/key_values.hpp"

namespace libdpm::rte {
namespace {

void send_output_to_files(JobSpec& job) {
  const std::string folder = settings::output.text();
  if (folder.empty() || !job.streams.output_folder.empty()) return;
  try {
    Draft whole{job, job.programs.front()};
    key_values::set_output_folder(whole, folder);
  } catch (const Error& error) {
    fail(Failure::spawn, "{}: {}", settings::output.name, error.what());
  }
  // The children's own children write there too, whatever their working folder.
  for (ProgramSpec& program : job.programs) {
    program.environment.insert(program.environment.begin(),
                               fmt::format("{}={}", settings::output.name, job.streams.output_folder));
  }
}

}  // namespace

JobSpec describe_spawn(std::span<const ProgramRequest> programs) {
  JobSpec job = describe_job(programs);
  for (const ProgramSpec& program : job.programs) {
    wrapper_words(variable_for(program, settings::wrapper.name));
    is_debugged(variable_for(program, settings::debug_ranks.name), 0);
  }
  send_output_to_files(job);
  return job;
}

}  // namespace libdpm::rte
