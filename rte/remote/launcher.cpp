#include "rte/remote/launcher.hpp"

#include <algorithm>
#include <fstream>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/keys/command.hpp"
#include "rte/launch/installation.hpp"
#include "rte/manager/rank_environment.hpp"
#include "rte/remote/shim_protocol.hpp"

namespace libdpm::rte {
namespace {

using Words = std::vector<std::string>;

class CallWriter {
 public:
  CallWriter(const JobOrder& order, const Placement& placement, const std::string& folder)
      : spec_(order.spec), placement_(placement), folder_(folder) {
    // The shims move to the programs' folders, which the launcher's hosts need not share.
    call_.command = {.environment = order.environment, .folder = "/", .descriptor_limit = order.descriptor_limit};
  }

  LauncherCall srun() && {
    // The rest describes the caller's own step, and srun would take it for options.
    std::erase_if(call_.command.environment, [](const auto& variable) {
      const std::string& name = variable.first;
      return name.starts_with("SLURM_") && !name.starts_with("SLURM_JOB_") && !name.starts_with("SLURM_CONF");
    });
    call_.command.environment["SLURM_HOSTFILE"] = write_hosts();
    call_.rank_variable = "SLURM_PROCID";
    begin("srun");
    add({spec_.non_mpi                          ? "--mpi=none"
         : protocol_of(spec_) == Protocol::pmix ? "--mpi=pmix"
                                                : "--mpi=pmi2",
         fmt::format("--nodes={}", placement_.hosts.size()), "--ntasks=" + rank_count(),
         // The ledger has counted the slots. Slurm must not wait for those that the parents' step holds.
         "--distribution=arbitrary", "--overlap", "--overcommit", "--export=ALL", "--input=none", "--job-name=dpm",
         "--quiet"});
    add_shim();
    return std::move(call_);
  }

  LauncherCall open_mpi() && {
    call_.rank_variable = "OMPI_COMM_WORLD_RANK";
    begin(mpiexec());
    add({"--map-by", "seq", "--oversubscribe", "--bind-to", "none", "--stdin", "none"});
    // The parent is running as root already.
    if (::geteuid() == 0) add({"--allow-run-as-root"});
    if (!spec_.mpi_prefix.empty()) add({"--prefix", spec_.mpi_prefix});
    add({"-n", rank_count(), "--hostfile", write_hosts(), "-x", shim::Invitation::variable});
    add_shim();
    return std::move(call_);
  }

  LauncherCall hydra() && {
    call_.rank_variable = "PMI_RANK";
    begin(mpiexec());
    add({"-f", write_hosts(), "-genvall", "-bind-to", "none", "-n", rank_count()});
    add_shim();
    return std::move(call_);
  }

 private:
  /// Never the one in PATH, which is that of whichever MPI the system prefers.
  std::string mpiexec() const {
    return spec_.mpi_prefix.empty() ? mpiexec_for(spec_.library) : spec_.mpi_prefix + "/bin/mpiexec";
  }

  void begin(const std::string& launcher) {
    ProgramSpec program{.arguments = {launcher}, .folder = "/"};
    if (const auto path = call_.command.environment.find("PATH"); path != call_.command.environment.end()) {
      program.environment.push_back("PATH=" + path->second);
    }
    try {
      call_.command.executable = find_executable(program);
    } catch (const Error& error) {
      fail(Failure::spawn, "there is no launcher for other hosts: {}", error.what());
    }
    add({call_.command.executable});
  }

  void add(const Words& words) {
    call_.command.arguments.insert(call_.command.arguments.end(), words.begin(), words.end());
  }

  std::string rank_count() const { return std::to_string(placement_.ranks.size()); }

  /// To the launcher, the job is this one program. The ranks learn their MPI_APPNUM from the manager.
  void add_shim() { add({installation_folder() + "/bin/dpm", "shim"}); }

  /// A line for each rank, which all three launchers take.
  std::string write_hosts() const {
    std::string path = folder_ + "/hosts";
    std::ofstream file(path);
    for (const RankPlace& rank : placement_.ranks) {
      // To the other hosts, "localhost" is no way back to this one.
      const std::string& name = placement_.hosts[rank.host];
      file << (!spec_.allocation.from_slurm && is_this_host(name) ? this_host_name() : name) << '\n';
    }
    if (!file.flush()) fail_system(Failure::spawn, "write " + quote(path));
    return path;
  }

  const JobSpec& spec_;
  const Placement& placement_;
  const std::string& folder_;
  LauncherCall call_;
};

}  // namespace

LauncherCall call_launcher(const JobOrder& order, const Placement& placement, const std::string& folder) {
  const JobSpec& spec = order.spec;
  const Protocol protocol = protocol_of(spec);
  const bool is_open_mpi = spec.mpi == HostMpi::openmpi;
  const bool is_served = protocol != Protocol::mvapich && protocol != Protocol::gmpi &&
                         (spec.allocation.from_slurm || is_open_mpi == (protocol == Protocol::pmix));
  if (!is_served) fail(Failure::spawn, "the info key dpm_protocol: the launcher for other hosts does not speak that");
  CallWriter writer(order, placement, folder);
  if (spec.allocation.from_slurm) return std::move(writer).srun();
  return is_open_mpi ? std::move(writer).open_mpi() : std::move(writer).hydra();
}

std::optional<int> unnoticed_failure(pid_t launcher) {
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", launcher));
  for (pid_t child = 0; children >> child;) {
    // "pid (name) state ...", which ends in a dead process's wait status.
    std::string line;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", child)), line);
    const std::size_t name_end = line.rfind(')');
    if (name_end == std::string::npos || line.compare(name_end, 3, ") Z") != 0) continue;
    constexpr std::size_t status_field = 52 - 2;  // of proc(5), counted from the name's end
    const auto fields = split(std::string_view(line).substr(name_end), ' ');
    const int wait_status = fields.size() > status_field ? parse_integer<int>(fields[status_field]).value_or(0) : 0;
    if (wait_status != 0) return wait_status;
  }
  return {};
}

std::string gist_of(std::string_view output) {
  constexpr std::size_t enough = 200;
  std::string gist;
  for (std::string_view line : split(output, '\n')) {
    line = trim(line);
    // Launchers frame their messages with rules.
    if (gist.size() >= enough || line.find_first_not_of("-=*") == std::string_view::npos) continue;
    gist.append(gist.empty() ? "" : " ").append(line);
  }
  return gist;
}

}  // namespace libdpm::rte
