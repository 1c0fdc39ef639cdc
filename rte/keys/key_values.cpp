#include "rte/keys/key_values.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "rte/base/text_file.hpp"
#include "rte/installation/installation.hpp"

namespace libdpm::rte::key_values {
namespace {

namespace fs = std::filesystem;

/// Adds NAME=value lines, with `prefix` before any name that lacks it.
void add_variables(Draft& draft, std::string_view lines, std::string_view prefix) {
  for (std::string_view line : split(lines, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (trim(line).empty()) continue;
    const std::size_t equals = line.find('=');
    const std::string_view name = trim(line.substr(0, equals));
    const bool is_bare = equals == std::string_view::npos;
    if (name.empty() || name.find_first_of(" \t") != std::string_view::npos || (is_bare && !prefix.empty())) {
      fail(Failure::spawn, "{} is not of the form NAME=value", quote(line));
    }
    // A bare name asks for the parent's value, which children get anyway.
    if (is_bare) continue;
    draft.program.environment.push_back(
        fmt::format("{}{}{}", name.starts_with(prefix) ? "" : prefix, name, line.substr(equals)));
  }
}

/// A value in a file of keys, without the quotes around it or the comment after it.
std::string_view bare_value(std::string_view text) {
  const std::string_view value = trim(text);
  if (value.starts_with('"') || value.starts_with('\'')) {
    const std::size_t end = value.find(value.front(), 1);
    const std::string_view rest = end == std::string_view::npos ? value : trim(value.substr(end + 1));
    if (!rest.empty() && !rest.starts_with('#')) fail(Failure::spawn, "{} is not wholly in quotes", quote(value));
    return value.substr(1, end - 1);
  }
  return trim(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
}

}  // namespace

bool boolean(std::string_view text) {
  if (const auto number = parse_integer<long>(trim(text))) return *number != 0;
  if (const auto word = parse_switch(text)) return *word;
  fail(Failure::spawn, "{} is neither true nor false", quote(text));
}

std::string absolute_path(std::string_view text) {
  if (text.empty()) fail(Failure::spawn, "the path is empty");
  while (text.starts_with("./")) text.remove_prefix(std::min(text.find_first_not_of('/', 1), text.size()));
  std::error_code problem;
  const fs::path path = text.empty() || text == "." ? fs::current_path(problem) : fs::absolute(text, problem);
  if (problem) fail(Failure::spawn, "cannot find the working folder: {}", problem.message());
  return path;
}

Info parse_key_file(std::string_view text) {
  Info keys;
  for_each_line(text, [&](std::string_view line) {
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) fail(Failure::spawn, "{} is not of the form key=value", quote(line));
    std::string name(trim(line.substr(0, equals)));
    if (find_spawn_key(lower_case(name)) != nullptr) name = lower_case(name);
    const std::string_view value = bare_value(line.substr(equals + 1));
    if (name == "file") fail(Failure::spawn, "a file of keys cannot name another");
    const auto [entry, is_new] = keys.emplace(name, value);
    if (is_new || entry->second == value) return;
    if (name != "env" && name != "ompi_param") fail(Failure::spawn, "{} has another value already", quote(name));
    entry->second.append("\n").append(value);
  });
  return keys;
}

void add_hosts(Draft& draft, const std::vector<Host>& hosts, std::string_view key) {
  ProgramSpec& program = draft.program;
  if (std::ranges::any_of(hosts, &Host::is_relative)) fail(Failure::spawn, "+n and +e name no new host");
  program.added_hosts.insert(program.added_hosts.end(), hosts.begin(), hosts.end());
  program.hosts.insert(program.hosts.end(), hosts.begin(), hosts.end());
  program.hosts_key = key;
}

void use_hosts(Draft& draft, const std::vector<Host>& hosts, std::string_view key) {
  ProgramSpec& program = draft.program;
  std::map<std::string, Host> listed;
  const std::vector<Host> filed = merge_hosts(std::exchange(program.hosts, {}));
  for (const Host& host : filed) listed.emplace(host_identity(host.name), host);
  for (Host host : program.hosts_key == "hostfile" ? resolve_relative_hosts(hosts, filed, filed) : hosts) {
    const auto entry = listed.find(host_identity(host.name));
    if (entry == listed.end() && program.hosts_key == "hostfile") {
      fail(Failure::spawn, "{} is not in the hostfile", host.name);
    }
    if (entry != listed.end() && host.login == Login{}) host.login = entry->second.login;
    program.hosts.push_back(entry == listed.end() || host.limited ? host : entry->second);
  }
  program.hosts_key = key;
}

std::vector<Host> hosts_in_file(std::string_view path) {
  std::vector<Host> hosts = read_hosts(absolute_path(path));
  if (hosts.empty()) fail(Failure::spawn, "{} names no host", quote(path));
  return hosts;
}

void set_search_path(Draft& draft, std::string_view value) {
  for (const std::string_view folder : split(value, ':')) {
    if (!folder.empty()) draft.search_path.push_back(absolute_path(folder));
  }
}

void add_environment(Draft& draft, std::string_view value) { add_variables(draft, value, ""); }

void add_mca_parameters(Draft& draft, std::string_view value) { add_variables(draft, value, "OMPI_MCA_"); }

void set_mpi(Draft& draft, std::string_view value) {
  constexpr auto openmpi = MpiFamily::openmpi;
  constexpr auto mpich = MpiFamily::mpich;
  const auto mpi = choice<MpiFamily>(value, {{"openmpi", openmpi},
                                             {"ompi", openmpi},
                                             {"ompi4", openmpi},
                                             {"ompi5", openmpi},
                                             {"mpich", mpich},
                                             {"hydra", mpich}});
  draft.job.mpi = mpi;
  draft.job.is_mpi_given = true;
  draft.job.library = library_for(mpi);
}

void set_prefix(Draft& draft, std::string_view value) {
  draft.job.mpi_prefix = absolute_path(value);
  if (value.find(':') != std::string_view::npos) fail(Failure::spawn, "a folder in PATH cannot have a colon");
}

void set_mapper(Draft& draft, std::string_view value) {
  enum class Mapper { round_robin, seq, ppr };
  const auto mapper =
      choice<Mapper>(value, {{"round_robin", Mapper::round_robin}, {"seq", Mapper::seq}, {"ppr", Mapper::ppr}});
  Layout& layout = draft.job.layout;
  if ((mapper == Mapper::ppr) != (layout.per_object > 0)) {
    fail(Failure::spawn, "ppr, and no other mapper, goes with the keys ppr, npernode and pernode");
  }
  if (mapper == Mapper::seq ? layout.map_by == Level::node : layout.sequential) {
    fail(Failure::spawn, "it conflicts with map_by");
  }
  layout.sequential = mapper == Mapper::seq;
}

void set_ppr(Draft& draft, std::string_view value) {
  const std::string directive = lower_case(trim(value));
  parse_map_by(directive.starts_with("ppr:") ? directive : "ppr:" + directive, draft.job.layout);
}

void ship_files(Draft& draft, std::string_view value) {
  for (const std::string_view name : split(value, ',')) {
    const std::string path = absolute_path(trim(name));
    std::error_code ignored;
    if (::access(path.c_str(), R_OK) != 0) fail_system(Failure::spawn, "read " + quote(path));
    if (!fs::is_regular_file(path, ignored)) fail(Failure::spawn, "{} is not a regular file", quote(path));
    draft.program.shipped_files.push_back(path);
  }
}

void set_input(Draft& draft, std::string_view value) {
  const std::string targets = lower_case(trim(value));
  draft.job.streams.input_to_all = targets == "all";
  if (targets == "all" || targets == "none") return;
  for (const std::string_view word : targets.empty() ? std::vector{value} : split(targets, ',')) {
    const auto rank = parse_integer<int>(trim(word));
    if (!rank || *rank < 0) fail(Failure::spawn, "{} is not all, none or a rank", quote(word));
    draft.job.streams.input_ranks.push_back(*rank);
  }
}

void set_output_folder(Draft& draft, std::string_view value) {
  const std::string folder = absolute_path(value);
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem) fail(Failure::spawn, "cannot make the folder {}: {}", quote(folder), problem.message());
  if (::access(folder.c_str(), W_OK | X_OK) != 0) fail_system(Failure::spawn, "write in " + quote(folder));
  draft.job.streams.output_folder = folder;
}

void set_timeout(Draft& draft, std::string_view value) {
  const std::optional<Seconds> timeout = parse_seconds(value);
  if (!timeout) fail(Failure::spawn, "{} is not a number of seconds", quote(value));
  draft.job.timeout_seconds = timeout->count();
}

void set_errhandler(Draft& draft, std::string_view value) {
  choice<bool>(value, {{"mpi_errors_are_fatal", true}, {"mpi_errors_abort", true}, {"mpi_errors_return", true}});
  draft.job.initial_errhandler = lower_case(trim(value));
}

void set_protocol(Draft& draft, std::string_view value) {
  draft.job.protocol = choice<Protocol>(value, {{"pmix", Protocol::pmix},
                                                {"pmi1", Protocol::pmi1},
                                                {"pmi2", Protocol::pmi2},
                                                {"mvapich", Protocol::mvapich},
                                                {"gmpi", Protocol::gmpi}});
}

}  // namespace libdpm::rte::key_values
