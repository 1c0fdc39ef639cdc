#include "rte/manager/launcher.hpp"

#include <algorithm>
#include <fstream>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/installation/installation.hpp"
#include "rte/keys/command.hpp"
#include "rte/manager/rank_environment.hpp"
#include "rte/manager/tree.hpp"
#include "rte/remote/remote_shell.hpp"
#include "rte/remote/shim_protocol.hpp"
#include "rte/system/command_output.hpp"

namespace libdpm::rte {
namespace {

using Words = std::vector<std::string>;

/// How the parent's own ranks were to be chosen, mapped and bound. The ledger has done all that for this job, and a
/// launcher that was told both would refuse.
constexpr std::string_view parents_layout[]{
    "OMPI_MCA_rmaps*",
    "OMPI_MCA_hwloc_base_bind*",
    "OMPI_MCA_hwloc_base_cpu_*",
    "OMPI_MCA_hwloc_base_use_*",
    "OMPI_MCA_hwloc_base_slot_*",
    "OMPI_MCA_hwloc_base_report_bindings",
    "OMPI_MCA_orte_default_*",
    "PRTE_MCA_rmaps*",
    "PRTE_MCA_hwloc_default_*",
    "PRTE_MCA_prte_default_*",
    "HYDRA_HOST_FILE",
    "HYDRA_BINDING",
    "HYDRA_MAPPING",
    "HYDRA_MEMBIND",
    "MPIEXEC_TIMEOUT",
};

/// Asked once. Empty if srun does not say.
const Words& slurm_mpi_plugins() {
  static const Words plugins = [] {
    std::string text = output_of({"srun", "--mpi=list"}, true).value_or("");
    std::ranges::replace(text, ',', ' ');
    const std::vector<std::string_view> words = words_in(text);
    return Words(words.begin(), words.end());
  }();
  return plugins;
}

/// The plugin with which srun serves that protocol. Empty if the site has none.
std::string slurm_mpi_plugin(Protocol protocol, const Environment& environment) {
  const std::string family = protocol == Protocol::pmix ? "pmix" : "pmi2";
  std::string stated = value_in(environment, "SLURM_MPI_TYPE");
  if (stated.starts_with(family) || (protocol != Protocol::pmix && stated == "cray_shasta")) return stated;
  const Words& plugins = slurm_mpi_plugins();
  std::string newest;
  for (const std::string& plugin : plugins) {
    // srun lists "pmix" even where it has only "pmix_v4", and then refuses the short name.
    if (plugin == family || plugin.starts_with(family + "_v")) newest = std::max(newest, plugin);
  }
  return plugins.empty() ? family : newest;
}

class CallWriter {
 public:
  CallWriter(const Job& job, Launched launched, const std::string& folder, int agents_host)
      : spec_(job.order().spec), launched_(launched), folder_(folder), logins_(job.placement().logins) {
    // The shims move to the programs' folders, which the launcher's hosts need not share.
    call_.command = {
        .environment = job.order().environment, .folder = "/", .descriptor_limit = job.order().descriptor_limit};
    erase_matching(environment(), parents_layout);
    if (spec_.allocation.batch_system != BatchSystem::none) erase_node_variables(environment());
    for (const auto& [name, value] : job.tree().ledger.allocation().launcher_variables) environment()[name] = value;

    for (const std::string& name : job.placement().hosts) {
      // To the other hosts, "localhost" is no way back to this one.
      hosts_.push_back(!in_slurm() && is_this_host(name) ? this_host_name() : name);
    }
    for (const RankPlace& rank : job.placement().ranks) sequence_.push_back(rank.host);
    if (launched == Launched::shims) return;
    hosts_ = Words{hosts_.at(agents_host)};
    logins_ = std::vector{logins_.at(agents_host)};
    sequence_ = {0};
  }

  LauncherCall write() && {
    const Protocol protocol = protocol_of(spec_);
    const bool serves_mpi = launched_ == Launched::shims && !spec_.non_mpi;
    const bool is_old = protocol == Protocol::mvapich || protocol == Protocol::gmpi;
    const bool is_open_mpi = spec_.mpi == MpiFamily::openmpi;
    const std::string plugin = !in_slurm() || is_old ? ""
                               : serves_mpi          ? slurm_mpi_plugin(protocol, environment())
                                                     : "none";
    if (is_old || (plugin.empty() && serves_mpi && is_open_mpi != (protocol == Protocol::pmix))) {
      fail(Failure::spawn, "the info key dpm_protocol: the launcher for other hosts does not speak that");
    }

    if (in_slurm()) leave_step();
    if (!plugin.empty()) {
      srun(plugin);
    } else {
      in_slurm() ? describe_slurm_job() : route_remote_shell();
      is_open_mpi ? open_mpi() : hydra();
    }
    // To the launcher, the job is this one program. The ranks learn their MPI_APPNUM from the manager.
    add({installation_folder() + "/bin/dpm", launched_ == Launched::shims ? "shim" : "agent"});
    return std::move(call_);
  }

 private:
  Environment& environment() { return call_.command.environment; }
  bool in_slurm() const { return spec_.allocation.batch_system == BatchSystem::slurm; }

  /// The rest describes the caller's own step, and srun would take it for options.
  void leave_step() {
    std::erase_if(environment(), [](const auto& variable) {
      const std::string& name = variable.first;
      return name.starts_with("SRUN_") ||
             (name.starts_with("SLURM_") && !name.starts_with("SLURM_JOB_") && !name.starts_with("SLURM_CONF"));
    });
  }

  void srun(const std::string& plugin) {
    environment()["SLURM_HOSTFILE"] = write_hosts();
    call_.rank_variable = "SLURM_PROCID";
    begin("srun");
    add({"--mpi=" + plugin, fmt::format("--nodes={}", hosts_.size()), "--ntasks=" + rank_count(),
         // The ledger has counted the slots. Slurm must not wait for those that the parents' step holds.
         "--distribution=arbitrary", "--overlap", "--overcommit", "--export=ALL", "--input=none", "--job-name=dpm",
         "--quiet"});
  }

  /// For an mpiexec, which starts its own daemons with srun and looks for what a batch script would have.
  void describe_slurm_job() {
    environment()["SLURM_JOBID"] = value_in(environment(), "SLURM_JOB_ID");
    environment()["SLURM_NODELIST"] = value_in(environment(), "SLURM_JOB_NODELIST");
    environment()["SLURM_TASKS_PER_NODE"] = value_in(environment(), "SLURM_JOB_CPUS_PER_NODE");
    environment()["SLURM_OVERLAP"] = "1";
    environment()["SLURM_MPI_TYPE"] = "none";
    if (spec_.mpi != MpiFamily::mpich) return;
    environment()["SLURM_NNODES"] = value_in(environment(), "SLURM_JOB_NUM_NODES");
    environment().emplace("HYDRA_LAUNCHER", "slurm");
  }

  /// No form of host file takes a user, a port and an IPv6 address in both MPIs and all their versions.
  void route_remote_shell() {
    const bool is_open_mpi = spec_.mpi == MpiFamily::openmpi;
    const char* variable = !is_open_mpi                                       ? "HYDRA_LAUNCHER_EXEC"
                           : environment().contains("PRTE_MCA_plm_ssh_agent") ? "PRTE_MCA_plm_ssh_agent"
                                                                              : "OMPI_MCA_plm_rsh_agent";
    const std::string chosen = value_in(environment(), variable, "ssh");
    // Open MPI takes a list of alternatives, each with its options.
    const auto words = is_open_mpi ? words_in(std::string_view(chosen).substr(0, chosen.find(':')))
                                   : std::vector<std::string_view>{chosen};
    RemoteShell shell(Words(words.begin(), words.end()));
    for (std::size_t at = 0; at < hosts_.size(); ++at) {
      if (!is_this_host(hosts_[at])) hosts_[at] = shell.route(hosts_[at], logins_.at(at));
    }
    if (!shell.is_needed()) return;
    const std::string program = shell.install(folder_, environment());
    for (const char* name :
         is_open_mpi ? std::vector{"OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"} : std::vector{variable}) {
      environment()[name] = program;
      call_.restored[name] = chosen;
    }
    // Daemons that started each other would not find the program.
    if (is_open_mpi)
      environment()["OMPI_MCA_plm_rsh_no_tree_spawn"] = environment()["PRTE_MCA_plm_ssh_no_tree_spawn"] = "1";
  }

  void open_mpi() {
    call_.rank_variable = "OMPI_COMM_WORLD_RANK";
    begin(mpiexec());
    add({"--map-by", "seq", "--oversubscribe", "--bind-to", "none", "--stdin", "none"});
    // The parent is running as root already.
    if (::geteuid() == 0) add({"--allow-run-as-root"});
    if (!spec_.mpi_prefix.empty()) add({"--prefix", spec_.mpi_prefix});
    add({"-n", rank_count(), "--hostfile", write_hosts(), "-x", shim::Invitation::variable});
  }

  void hydra() {
    call_.rank_variable = "PMI_RANK";
    begin(mpiexec());
    add({"-f", write_hosts(), "-genvall", "-bind-to", "none", "-n", rank_count()});
  }

  /// Never the one in PATH, which is that of whichever MPI the system prefers.
  std::string mpiexec() const {
    return spec_.mpi_prefix.empty() ? mpiexec_for(spec_.library) : spec_.mpi_prefix + "/bin/mpiexec";
  }

  void begin(const std::string& launcher) {
    ProgramSpec program{.arguments = {launcher}, .folder = "/"};
    if (environment().contains("PATH")) program.environment.push_back("PATH=" + environment()["PATH"]);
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

  std::string rank_count() const { return std::to_string(sequence_.size()); }

  /// A line for each rank, which all three launchers take.
  std::string write_hosts() const {
    std::string path = folder_ + "/hosts";
    std::ofstream file(path);
    for (const int host : sequence_) file << hosts_[host] << '\n';
    if (!file.flush()) fail_system(Failure::spawn, "write " + quote(path));
    return path;
  }

  const JobSpec& spec_;
  const Launched launched_;
  const std::string& folder_;
  /// As the launcher is to call them.
  Words hosts_;
  std::vector<Login> logins_;
  /// For each process, its place in hosts_.
  std::vector<int> sequence_;
  LauncherCall call_;
};

}  // namespace

LauncherCall call_launcher(const Job& job, Launched launched, const std::string& folder, int agents_host) {
  return CallWriter(job, launched, folder, agents_host).write();
}

}  // namespace libdpm::rte
