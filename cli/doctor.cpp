#include "cli/doctor.hpp"

#include <algorithm>
#include <filesystem>
#include <functional>

#include "cli/allocation.hpp"
#include "cli/commands.hpp"
#include "cli/display.hpp"
#include "cli/json.hpp"
#include "cli/trial.hpp"
#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"
#include "rte/base/text.hpp"
#include "rte/installation/installation.hpp"
#include "rte/names/name_store.hpp"
#include "rte/net/socket.hpp"
#include "rte/net/transport_choice.hpp"
#include "rte/process/scratch_folder.hpp"

namespace libdpm::cli {
namespace {

namespace fs = std::filesystem;
using Verdict = Finding::Verdict;

std::string dpm_program() { return rte::installation_folder() + "/bin/dpm"; }
std::string probe_program() { return rte::installation_folder() + "/libexec/dpm/probe"; }

/// Empty if there is none.
fs::path find_on_path(std::string_view program) {
  const char* path = std::getenv("PATH");
  for (const fs::path folder : rte::split(path != nullptr ? path : "", ':')) {
    if (access((folder / program).c_str(), X_OK) == 0) return folder / program;
  }
  return {};
}

// Each check returns what it has found, or throws an Error.

std::string check_installation() {
  for (const char* part : {"lib/libdpm.so", "lib/libdpm-core.so", "bin/dpm", "libexec/dpm/probe", "libexec/dpm/fits",
                           "libexec/dpm/native.so", "libexec/dpm/native-mpi"}) {
    const std::string file = rte::installation_folder() + '/' + part;
    if (access(file.c_str(), R_OK) != 0) fail_system(Failure::other, "read " + quote(file));
  }
  rte::Environment preloading;
  rte::add_preload(preloading, rte::library_for(rte::built_for()));
  return fmt::format("{}, built for {}", rte::installation_folder(), rte::build_name());
}

std::string check_settings() {
  rte::settings::check_all();
  std::string changed;
  for (const rte::Setting* setting : rte::settings::all()) {
    if (setting->text() != setting->fallback)
      changed += fmt::format("{}{}={}", changed.empty() ? "" : " ", setting->name, setting->text());
  }
  return changed.empty() ? "all at their defaults" : changed;
}

std::string check_network() {
  std::string found;
  for (const rte::Interface& interface : rte::chosen_interfaces())
    found += fmt::format("{}{} ({})", found.empty() ? "" : ", ", interface.ip, interface.name);
  return "ports are at " + found;
}

std::string check_shared_memory() {
  // Open MPI takes 4 MiB for each rank. libdpm itself keeps nothing there.
  constexpr std::uintmax_t least = 32 << 20;
  const rte::ScratchFolder folder("/dev/shm/dpm-doctor-");
  std::error_code ignored;
  const std::uintmax_t room = fs::space(folder.path(), ignored).available;
  if (room < least) fail(Failure::other, "/dev/shm has only {} MiB free", room >> 20);
  return fmt::format("/dev/shm has {} MiB free", room >> 20);
}

std::string check_names() {
  const JobId job = new_job_id();
  const std::string service = "dpm doctor " + to_string(job);
  rte::NameStore publisher(job);
  publisher.publish(service, "port", {});
  if (rte::NameStore(new_job_id()).find(service, {}) != "port") fail(Failure::other, "a published name was not found");
  return "a name can be published and found";
}

std::string check_launcher(rte::Environment environment) {
  const std::string mpiexec(rte::built_mpiexec());
  // One rank of our own is harmless as root, which Open MPI's launchers otherwise refuse.
  for (const char* launcher : {"OMPI", "PRTE"}) {
    for (const char* suffix : {"", "_CONFIRM"})
      environment[fmt::format("{}_ALLOW_RUN_AS_ROOT{}", launcher, suffix)] = "1";
  }
  Trial({mpiexec, "-n", "1", dpm_program(), "exec", probe_program(), "alone"}, environment).require_success();
  if (!environment.contains("SLURM_JOB_ID")) return mpiexec + " starts a job with libdpm loaded";
  const fs::path srun = find_on_path("srun");
  if (srun.empty()) fail(Failure::other, "this is a Slurm allocation, but srun is not on PATH");
  return fmt::format("{} starts a job with libdpm loaded, and {} reaches the allocation", mpiexec, srun.native());
}

std::string check_default_mpiexec() {
  const fs::path found = find_on_path("mpiexec");
  std::error_code ignored;
  if (found.empty()) fail(Failure::other, "there is no mpiexec on PATH");
  if (!fs::equivalent(found, rte::built_mpiexec(), ignored))
    fail(Failure::other, "{} is not the launcher of the MPI that this libdpm is built for, which is {}", found.native(),
         rte::built_mpiexec());
  return found.native() + " belongs to the native MPI";
}

/// Has a parent and its child exchange 1 MiB, and throws an Error unless they then use that transport.
Trial try_transport(rte::TransportKind kind, rte::Environment environment) {
  environment[rte::settings::transport.name] = to_string(kind);
  environment[rte::settings::log.name] = "debug";
  Trial trial({dpm_program(), "run", probe_program()}, environment);
  trial.require_success();
  const std::string used = trial.after("packets go by ").value_or("socket");
  if (used != to_string(kind)) fail(Failure::other, "packets go by {}", used);
  return trial;
}

std::string check_transport(const rte::Environment& environment) {
  const rte::TransportChoice choice;
  try_transport(choice.between(true), environment);
  return fmt::format("{} on this host, and {} to others", to_string(choice.between(true)),
                     to_string(choice.between(false)));
}

std::string check_network_library(rte::TransportKind kind, const rte::Environment& environment) {
  const rte::TransportChoice choice;
  if (choice.between(false) != kind) {
    return choice.is_forced() ? "not used, as DPM_TRANSPORT says" : "not needed for this host's network cards";
  }
  // Forcing libfabric, as the trial does, lets it take a provider that would not be chosen.
  rte::Environment tried = environment;
  if (kind == rte::TransportKind::ofi && !choice.is_forced()) tried.try_emplace("FI_PROVIDER", "cxi,efa,opx");
  const Trial trial = try_transport(kind, tried);
  return kind == rte::TransportKind::ucx ? trial.fact("ucx") + " starts" : trial.after("libfabric ").value_or("starts");
}

class Examination {
 public:
  Examination() {
    bool can_run = add("installation", check_installation, "Install libdpm again, and keep its folders together.");
    can_run &= add("settings", check_settings, "Correct that variable, or unset it.");
    can_run &=
        add("network", check_network, "Set DPM_INTERFACE to an interface that `ip address` shows as up, or unset it.");
    can_run &= add("shared memory", check_shared_memory,
                   "Make /dev/shm writable and give it room. A container takes --shm-size.");
    add("names", check_names, "Set DPM_NAME_DIR to a folder of your own, on a file system with locks.");
    can_run &= add("allocation", describe_allocation, "Correct that file or variable.");
    add("slots", describe_taken_slots, "Mount /proc.");
    add_trials(can_run);
    if (!add("mpiexec", check_default_mpiexec, "Start jobs with the native MPI's own launcher, or with dpm run."))
      findings_.back().verdict = Verdict::warning;
  }

  const std::vector<Finding>& findings() const { return findings_; }

 private:
  void add_trials(bool can_run) {
    const rte::Environment environment = rte::inheritable_environment();
    std::optional<Trial> trial;
    const auto start_job = [&] {
      return trial.emplace(std::vector<std::string>{dpm_program(), "run", probe_program()}, environment).fact("mpi");
    };
    const bool has_mpi =
        add("host MPI", start_job, "Check LD_LIBRARY_PATH and the MPI's own variables, or build libdpm for this MPI.",
            can_run);
    const bool spawns = add(
        "spawn", [&] { return trial->fact("spawn"); },
        "Check `ulimit -u` and `ulimit -n`. DPM_LOG=debug traces each step.", has_mpi);
    add(
        "transport", [&] { return check_transport(environment); },
        "Check DPM_TRANSPORT and `ulimit -n`. Until then messages take the socket, which is slower.", spawns);
    add(
        "UCX", [&] { return check_network_library(rte::TransportKind::ucx, environment); },
        "Unset the UCX_ variables, and see that `ucx_info -d` lists your network. Until then messages take TCP.",
        spawns);
    add(
        "libfabric", [&] { return check_network_library(rte::TransportKind::ofi, environment); },
        "Check FI_PROVIDER, and see that `fi_info -t FI_EP_RDM` lists your network. Until then messages take TCP.",
        spawns);
    add(
        "launcher", [&] { return check_launcher(environment); },
        "Install the native MPI's launcher, and check its variables. On one host, dpm run does without it.", has_mpi);
  }

  /// Whether the check has passed.
  bool add(std::string_view name, const std::function<std::string()>& check, std::string remedy, bool can_run = true) {
    try {
      findings_.push_back(can_run ? Finding{name, Verdict::ok, check()}
                                  : Finding{name, Verdict::skipped, "an earlier failure is in the way"});
    } catch (const Error& error) {
      findings_.push_back({name, Verdict::failed, error.what(), std::move(remedy)});
    }
    return findings_.back().verdict == Verdict::ok;
  }

  std::vector<Finding> findings_;
};

}  // namespace

std::string_view to_string(Verdict verdict) {
  constexpr std::string_view names[]{"ok", "warning", "skipped", "failed"};
  return names[static_cast<int>(verdict)];
}

int doctor(Format format) {
  const std::vector<Finding> findings = Examination().findings();
  std::vector<Row> rows;
  for (const Finding& finding : findings) {
    rows.push_back({std::string(to_string(finding.verdict)), std::string(finding.check), as_prose(finding.detail)});
    if (!finding.remedy.empty()) rows.push_back({"", "", finding.remedy});
  }
  format == Format::json ? print_json(findings) : print_table(rows);
  return std::ranges::count(findings, Verdict::failed, &Finding::verdict) > 0 ? 1 : 0;
}

}  // namespace libdpm::cli
