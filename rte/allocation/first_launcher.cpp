#include "rte/allocation/first_launcher.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>
#include <utility>

#include "rte/allocation/mpiexec_line.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/text.hpp"
#include "rte/base/text_file.hpp"
#include "rte/installation/installation.hpp"
#include "rte/job/launch_environment.hpp"

namespace libdpm::rte {
namespace {

namespace fs = std::filesystem;

std::mutex options_mutex;
std::optional<LauncherOptions> known_options;

bool is_open_mpi() { return built_for() == MpiFamily::openmpi; }

int job_size() { return number_in({is_open_mpi() ? "OMPI_COMM_WORLD_SIZE" : "PMI_SIZE"}).value_or(0); }
int local_size() { return number_in({is_open_mpi() ? "OMPI_COMM_WORLD_LOCAL_SIZE" : "MPI_LOCALNRANKS"}).value_or(0); }

pid_t parent_of(pid_t process) {
  // "pid (name) state parent ..."
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
  const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), ' ');
  return fields.size() > 2 ? parse_integer<pid_t>(fields[2]).value_or(0) : 0;
}

/// Its folder in /proc. Nothing on the hosts where a daemon of its starts the ranks.
std::optional<fs::path> find_mpiexec() {
  if (local_size() == 0) return {};
  for (pid_t process = ::getppid(); process > 0; process = parent_of(process)) {
    const fs::path folder = fmt::format("/proc/{}", process);
    std::error_code unreadable;
    const std::string name = fs::read_symlink(folder / "exe", unreadable).filename();
    if (name == "orted" || name == "prted") break;
    if (is_open_mpi() ? name == "orterun" || name == "prterun" || name == "prte" : name == "mpiexec.hydra") {
      return folder;
    }
  }
  return {};
}

/// mpiexec may have read a pipe, or a file that has gone since. Then the hosts are unknown, which is no error.
bool can_read(const fs::path& file) {
  std::error_code ignored;
  return !file.native().starts_with("/dev/std") && !file.native().starts_with("/dev/fd/") &&
         fs::is_regular_file(file, ignored) && ::access(file.c_str(), R_OK) == 0;
}

std::vector<std::string> read_strings(const fs::path& path) {
  std::vector<std::string> strings;
  std::ifstream file(path);
  for (std::string text; std::getline(file, text, '\0');) strings.push_back(text);
  return strings;
}

bool is_command(const std::string& word, const fs::path& folder) {
  const std::string path = text_in("PATH");
  const auto holds_it = [&](const fs::path& place) {
    return can_read(place / word) && ::access((place / word).c_str(), X_OK) == 0;
  };
  return word.find('/') != std::string::npos || holds_it(folder) || std::ranges::any_of(split(path, ':'), holds_it);
}

/// Hydra cuts its host list up where it stands, so that "a:2,b" has become three words. The list is taken to end
/// before the next option or command.
std::vector<std::string> rejoin_host_lists(const std::vector<std::string>& words, const fs::path& folder) {
  std::vector<std::string> joined;
  for (auto word = words.begin(); word != words.end();) {
    joined.push_back(*word++);
    const std::string& option = joined.back();
    const bool has_list = option.ends_with("-hosts") || option.ends_with("-host") || option.ends_with("-hostlist");
    if (!has_list || !option.starts_with('-') || word == words.end()) continue;
    std::string list = *word++;
    for (; word != words.end() && !word->starts_with('-') && *word != ":" && !is_command(*word, folder); ++word) {
      list.append(1, parse_integer<int>(*word) ? ':' : ',').append(*word);
    }
    joined.push_back(std::move(list));
  }
  return joined;
}

/// Corrects `folder`, from which mpiexec's relative paths count, if that has left it.
MpiexecLine read_command_line(const fs::path& mpiexec, fs::path& folder) {
  std::vector<std::string> words = read_strings(mpiexec / "cmdline");
  if (!is_open_mpi()) words = rejoin_host_lists(words, folder);
  MpiexecLine line;
  if (!words.empty()) parse_mpiexec_line(std::span(words).subspan(1), built_for(), line);
  // Open MPI's moves into its program's folder.
  if (is_open_mpi() && line.has_working_folder) {
    for (const std::string& variable : read_strings(mpiexec / "environ")) {
      if (variable.starts_with("PWD=/")) folder = variable.substr(variable.find('/'));
    }
  }
  for (const std::string& file : std::exchange(line.program_files, {})) {
    if (!can_read(folder / file)) continue;
    for_each_line(read_text_file(folder / file), [&](std::string_view text) {
      const std::vector<std::string_view> more = words_in(text);
      parse_mpiexec_line(std::vector<std::string>(more.begin(), more.end()), built_for(), line);
    });
  }
  return line;
}

void add_file(LauncherOptions& options, const fs::path& file, std::string_view source) {
  if (!can_read(file)) return;
  options.source = fmt::format("{} {}", source, quote(file.native()));
  for (Host& host : merge_hosts(read_hosts(file))) {
    // In Open MPI's files, a host alone has a slot for each core. Other hosts are taken to be built like this one.
    if (is_open_mpi() && !host.limited && host.slots == 1) {
      host.slots = static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
    }
    add_host(options.hosts, std::move(host));
  }
}

void add_default_file(LauncherOptions& options, const fs::path& folder) {
  const auto add_named = [&](const char* variable) {
    const std::string path = text_in(variable);
    if (!path.empty()) add_file(options, folder / path, variable);
    return !path.empty();
  };
  if (!is_open_mpi()) return void(add_named("HYDRA_HOST_FILE"));
  if (add_named("OMPI_MCA_orte_default_hostfile") || add_named("PRTE_MCA_prte_default_hostfile")) return;
  const fs::path prefix = fs::path(built_mpiexec()).parent_path().parent_path();
  for (const char* name : {"openmpi-default-hostfile", "prte-default-hostfile"}) {
    add_file(options, (prefix == "/usr" ? "/etc/openmpi" : prefix / "etc") / name, "the default host file");
  }
}

/// As the launchers do: a list only picks from a file, and Open MPI's picks from its default file too.
void read_hosts_into(LauncherOptions& options, const std::optional<fs::path>& mpiexec) {
  std::error_code ignored;
  fs::path folder = fs::read_symlink(mpiexec.value_or("/proc/self") / "cwd", ignored);
  const MpiexecLine line = mpiexec ? read_command_line(*mpiexec, folder) : MpiexecLine{};
  options.variables = line.variables;
  for (const std::string& file : line.host_files) add_file(options, folder / file, "mpiexec's host file");
  if (line.host_files.empty() && (is_open_mpi() || line.host_lists.empty())) add_default_file(options, folder);
  if (!options.hosts.empty()) return;
  for (const std::string& list : line.host_lists) {
    options.source = "mpiexec's host list";
    for (Host& host : parse_host_list(list)) add_host(options.hosts, std::move(host));
  }
}

bool may_oversubscribe() {
  for (const char* policy : {"OMPI_MCA_rmaps_base_mapping_policy", "PRTE_MCA_rmaps_default_mapping_policy"}) {
    const std::string text = lower_case(text_in(policy));
    if (text.find(":oversub") != std::string::npos || text.find(",oversub") != std::string::npos) return true;
  }
  return parse_switch(text_in("OMPI_MCA_rmaps_base_oversubscribe")).value_or(false);
}

LauncherOptions read_options() {
  if (own_launch_environment()) return {};
  LauncherOptions options{
      .oversubscribe = is_open_mpi() && may_oversubscribe(), .ranks = job_size(), .local_ranks = local_size()};
  try {
    read_hosts_into(options, find_mpiexec());
  } catch (const Error& error) {
    options.problem = fmt::format("the launcher's hosts: {}", error.what());
  }
  std::erase_if(options.hosts, std::mem_fn(&Host::is_relative));
  options.hosts = merge_hosts(options.hosts);
  for (Host& host : options.hosts) host.name = portable_name(host.name);
  return options;
}

}  // namespace

LauncherOptions launcher_options() {
  const std::lock_guard lock(options_mutex);
  if (!known_options) known_options = read_options();
  return *known_options;
}

void set_launcher_options(LauncherOptions options) {
  const std::lock_guard lock(options_mutex);
  known_options = std::move(options);
}

bool must_share_launcher_options() {
  return !own_launch_environment() && local_size() > 0 && local_size() < job_size();
}

Bytes offer_launcher_options() { return find_mpiexec() ? encode(launcher_options()) : Bytes(); }

void accept_launcher_options(ByteView offer) {
  auto options = decode<LauncherOptions>(offer);
  options.oversubscribe = is_open_mpi() && may_oversubscribe();
  options.ranks = job_size();
  options.local_ranks = local_size();
  set_launcher_options(std::move(options));
}

std::optional<int> number_in(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (const auto number = parse_integer<int>(trim(text_in(variable))); number > 0) return number;
  }
  return {};
}

std::string text_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? "" : text;
}

}  // namespace libdpm::rte
