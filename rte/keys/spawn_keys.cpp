#include "rte/keys/spawn_keys.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>

#include "rte/allocation/sources.hpp"
#include "rte/base/text_file.hpp"
#include "rte/installation/installation.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/keys/command.hpp"
#include "rte/keys/key_values.hpp"

namespace libdpm::rte {
namespace {

/// The most bytes of one program's arguments and variables. Linux takes 6 MiB at most, and 2 MiB by default.
constexpr std::size_t argument_limit = 6 << 20;

/// A key as the user wrote it.
struct Given {
  std::string spelling;
  std::string value;
};

/// In the table's order.
using GivenKeys = std::map<const SpawnKey*, Given>;

void blaming(std::string_view key, auto action) {
  try {
    action();
  } catch (const Error& error) {
    fail(Failure::spawn, "the info key {}: {}", key, error.what());
  }
}

void note(GivenKeys& keys, const SpawnKey& key, const Given& given) {
  for (const auto& [other_key, other] : keys) {
    const bool differs = other_key == &key && trim(other.value) != trim(given.value);
    if (differs && other.spelling == given.spelling) {
      fail(Failure::spawn, "the info key {} is both {} and {}", given.spelling, quote(other.value), quote(given.value));
    }
    if (differs || (other_key != &key && !key.rivalry.empty() && other_key->rivalry == key.rivalry)) {
      fail(Failure::spawn, "the info keys {} and {} conflict", other.spelling, given.spelling);
    }
  }
  keys.emplace(&key, given);
}

/// Returns the program's own keys, and adds the job's to `job_keys`.
GivenKeys sort_keys(const Info& info, GivenKeys& job_keys) {
  Info filed;
  if (const auto file = info.find("file"); file != info.end()) {
    blaming("file", [&] { filed = key_values::parse_key_file(read_text_file(file->second)); });
  }
  GivenKeys own;
  for (const Info* source : {&info, &std::as_const(filed)}) {
    for (const auto& [spelling, value] : *source) {
      const SpawnKey* key = find_spawn_key(spelling);
      if (key != nullptr) note(key->scope == SpawnKey::Scope::job ? job_keys : own, *key, {spelling, value});
    }
  }
  return own;
}

void apply_keys(const GivenKeys& keys, Draft& draft) {
  for (const auto& entry : keys) blaming(entry.second.spelling, [&] { entry.first->apply(draft, entry.second.value); });
}

void put_prefix_first(ProgramSpec& program, const std::string& prefix) {
  for (const auto& [variable, folder] : {std::pair("PATH", "bin"), std::pair("LD_LIBRARY_PATH", "lib")}) {
    const std::string rest = variable_for(program, variable);
    program.environment.push_back(fmt::format("{}={}/{}{}{}", variable, prefix, folder, rest.empty() ? "" : ":", rest));
  }
}

void check_size(const ProgramSpec& program) {
  if (program.processes < 0 || (program.processes > job_size_limit && program.soft.empty())) {
    fail(Failure::spawn, "a job has from 0 to {} processes, not {}", job_size_limit, program.processes);
  }
  if (!program.soft.empty() && !largest_allowed(program.soft, program.processes)) {
    fail(Failure::spawn, "the info key soft allows no number of processes up to {}", program.processes);
  }
  std::size_t bytes = 0;
  for (const auto* words : {&program.arguments, &program.environment}) {
    for (const std::string& word : *words) bytes += word.size() + 1 + sizeof(char*);
  }
  if (bytes > argument_limit) {
    fail(Failure::spawn, "the arguments and variables are over the limit of {} MiB", argument_limit >> 20);
  }
}

void resolve(ProgramSpec& program, const std::vector<std::string>& search_path) {
  std::string& command = program.arguments.front();
  if (command.empty()) fail(Failure::spawn, "the command is empty");
  const auto is_here = [](const Host& host) { return is_this_host(host.name); };
  const bool runs_here = program.hosts.empty() || std::ranges::any_of(program.hosts, is_here);
  if (runs_here) check_folder(program.folder);
  try {
    program.executable = find_executable(program, search_path);
  } catch (const Error&) {
    if (runs_here || program.ships_executable) throw;
    // What only other hosts have is theirs to find.
    const auto path = variable_for(program, "PATH");
    std::string folders;
    for (const std::string& folder : search_path) folders += folder + ":";
    if (!folders.empty()) program.environment.push_back("PATH=" + folders + path);
    return;
  }
  // Interpreters find their own files through argv[0], so a relative one must hold in the child's folder.
  const bool is_relative = !command.starts_with('/') && command.find('/') != std::string::npos;
  if (is_relative && ::access((program.folder + "/" + command).c_str(), F_OK) != 0) command = program.executable;
}

void check_whole(const JobSpec& job) {
  std::int64_t size = 0;
  for (const ProgramSpec& program : job.programs) size += program.processes;
  for (const int rank : job.streams.input_ranks) {
    if (rank >= size) fail(Failure::spawn, "the info key ompi_stdin_target: the job has no rank {}", rank);
  }
  if (job.resilient && !job.connects_back()) {
    fail(Failure::spawn, "the info key dpm_resilient: only programs that load libdpm can be resilient");
  }
  if (job.resilient && job.protocol) {
    fail(Failure::spawn, "the info keys dpm_resilient and dpm_protocol conflict: resilient ranks use no protocol");
  }
  const Layout& layout = job.layout;
  if (layout.cores_per_rank > 0 && layout.bind_to && layout.bind_to != layout.binding_level()) {
    fail(Failure::spawn, "the info keys map_by and bind_to conflict: PE=N binds to cores or hardware threads");
  }
}

}  // namespace

JobSpec describe_job(std::span<const ProgramRequest> programs) {
  if (programs.empty()) fail(Failure::spawn, "there is no program to start");
  GivenKeys job_keys;
  std::vector<GivenKeys> program_keys;
  for (const ProgramRequest& request : programs) program_keys.push_back(sort_keys(request.info, job_keys));

  // The tree's process manager may be the other MPI's.
  JobSpec job{.mpi = built_for(), .library = library_for(built_for())};
  job.programs.resize(programs.size());
  Draft whole{job, job.programs.front()};
  apply_keys(job_keys, whole);
  if (!job_keys.contains(find_spawn_key("dpm_resilient")))
    job.resilient = is_resilient_rank() && !job.non_mpi && !job.protocol;
  for (std::size_t index = 0; index < programs.size(); ++index) {
    const ProgramRequest& request = programs[index];
    ProgramSpec& program = job.programs[index];
    program.arguments = request.arguments;
    program.arguments.insert(program.arguments.begin(), request.command);
    program.processes = request.max_processes;
    Draft draft{job, program};
    apply_keys(program_keys[index], draft);
    if (program.folder.empty()) program.folder = key_values::absolute_path(".");
    if (!job.mpi_prefix.empty()) put_prefix_first(program, job.mpi_prefix);
    check_size(program);
    resolve(program, draft.search_path);
  }
  if (job.mpi_prefix.empty() && job.mpi == built_for()) job.mpi_prefix = native_prefix();
  check_whole(job);
  job.allocation = find_allocation();
  return job;
}

}  // namespace libdpm::rte
