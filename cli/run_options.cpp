#include "cli/run_options.hpp"

#include <algorithm>
#include <cstdlib>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::cli {
namespace {

using rte::ProgramRequest;
using Values = std::span<const std::string>;

/// Until share_global_options(), this holds the lines of `env` that are for every program.
constexpr const char* global_env_key = "global env";

void add_line(ProgramRequest& program, const char* key, const std::string& name, std::string_view value) {
  if (value.find('\n') != std::string::npos)
    fail(Failure::argument, "the value of {} has a line break: export it instead", quote(name));
  program.info[key] += fmt::format("{}={}\n", name, value);
}

void set_count(ProgramRequest& program, Values values) {
  program.max_processes = rte::parse_integer<int>(values[0]).value_or(0);
  if (program.max_processes < 1) fail(Failure::argument, "-n is {}, but must be a positive number", quote(values[0]));
}

/// A name alone needs nothing: ranks get the whole environment.
void export_variable(ProgramRequest& program, Values values) {
  const std::size_t equals = values[0].find('=');
  if (equals != std::string::npos)
    add_line(program, global_env_key, values[0].substr(0, equals), values[0].substr(equals + 1));
}

void set_key(ProgramRequest& program, Values values) { program.info[values[0]] = values[1]; }

constexpr RunOption options[]{
    {"-n,--np", "N", "How many ranks run the program (default: 1)", "", set_count},
    {"--wdir,--wd", "FOLDER", "The program's working folder", "wdir"},
    {"--path", "FOLDERS", "Where to look for the program, before PATH", "path"},
    {"-H,--host,--hosts", "NAME:SLOTS,...", "The hosts to run on", "host"},
    {"-f,--hostfile,--machinefile", "FILE", "A file of the hosts to run on", "hostfile"},
    {"--arch", "TYPE", "The machine type that the hosts must have", "arch"},
    {"--soft", "A:B,...", "The numbers of ranks that will do", "soft"},
    {"--file", "FILE", "A file of info keys, as key=value lines", "file"},
    {"--env", "NAME VALUE", "Sets a variable for this program", "",
     [](ProgramRequest& program, Values values) { add_line(program, "env", values[0], values[1]); }},
    {"--genv", "NAME VALUE", "Sets a variable for every program", "",
     [](ProgramRequest& program, Values values) { add_line(program, global_env_key, values[0], values[1]); }},
    {"-x", "NAME=VALUE", "The same", "", export_variable},
    {"--mca", "NAME VALUE", "Sets an Open MPI parameter", "",
     [](ProgramRequest& program, Values values) {
       add_line(program, global_env_key, "OMPI_MCA_" + values[0], values[1]);
     }},
    {"-N,--ppn,--npernode", "N", "The most ranks on each host", "npernode"},
    {"--map-by", "LEVEL", "Ranks go round the objects of this level, such as core, numa or node", "map_by"},
    {"--rank-by", "LEVEL", "Consecutive ranks go round the objects of this level", "rank_by"},
    {"--bind-to", "LEVEL", "Binds each rank to an object of this level", "bind_to"},
    {"--oversubscribe", "", "Allows more ranks than the hosts have slots", oversubscribe_key},
    {"--resilient", "", "Any rank may die, or leave early, and the others run on", "dpm_resilient"},
    {"--display-map", "", "Prints each rank's host and binding", "display_map"},
    {"--stdin", "all|none|RANK,...", "The ranks that get standard input (default: 0)", "ompi_stdin_target"},
    {"-l,--tag-output,--prepend-rank", "", "Starts each line of output with its rank", "dpm_tag_output"},
    {"--output-folder", "FOLDER", "Rank R of job J writes J.R.out and J.R.err there", "dpm_output"},
    {"--protocol", "NAME", "How MPI_Init is served: pmix, pmi1, pmi2, mvapich or gmpi", "dpm_protocol"},
    {"--non-mpi", "", "Serves no protocol, and does not load libdpm", "ompi_non_mpi"},
    {"--start-timeout", "SECONDS", "How long ranks wait for each other to start (default: DPM_TIMEOUT)", "timeout"},
    {"--initial-errhandler", "NAME", "The error handler of the predefined communicators", "mpi_initial_errhandler"},
    {"--key", "KEY VALUE", "Any other info key of MPI_Comm_spawn", "", set_key},
};

const RunOption* find_option(std::string_view name) {
  for (const RunOption& option : options) {
    const auto names = rte::split(option.names, ',');
    if (std::find(names.begin(), names.end(), name) != names.end()) return &option;
  }
  return nullptr;
}

Segment read_segment(Values words) {
  Segment segment;
  while (!words.empty() && words.front().starts_with('-')) {
    const std::string& word = words.front();
    words = words.subspan(1);
    if (word == "--") break;
    segment.options.push_back(find_option('-' + word) != nullptr ? '-' + word : word);
    const RunOption* option = find_option(segment.options.back());
    const Values values =
        words.first(std::min<std::size_t>(option != nullptr ? option->value_count() : 0, words.size()));
    segment.options.insert(segment.options.end(), values.begin(), values.end());
    words = words.subspan(values.size());
  }
  segment.command.assign(words.begin(), words.end());
  return segment;
}

}  // namespace

int RunOption::value_count() const { return static_cast<int>(rte::split(values, ' ').size()); }

void RunOption::apply_to(ProgramRequest& program, Values given) const {
  if (apply != nullptr) return apply(program, given);
  program.info[std::string(key)] = given.empty() ? "true" : given.front();
}

std::span<const RunOption> run_options() { return options; }

std::vector<Segment> split_segments(Values words) {
  std::vector<Segment> segments;
  for (auto start = words.begin();; ++start) {
    const auto end = std::find(start, words.end(), ":");
    segments.push_back(read_segment({start, end}));
    if ((start = end) == words.end()) return segments;
  }
}

void share_global_options(std::vector<ProgramRequest>& programs) {
  std::string shared;
  for (ProgramRequest& program : programs) {
    if (const auto lines = program.info.extract(global_env_key)) shared += lines.mapped();
  }
  if (shared.empty()) return;
  for (ProgramRequest& program : programs) program.info["env"].insert(0, shared);
}

}  // namespace libdpm::cli
