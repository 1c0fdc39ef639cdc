#include "rte/manager/rank_environment.hpp"

#include <fmt/ranges.h>

#include <filesystem>
#include <numeric>

#include "rte/base/settings.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/job/world_plan.hpp"
#include "rte/manager/job.hpp"
#include "rte/manager/tree.hpp"
#include "rte/process/terminal.hpp"
#include "rte/startup/singleton.hpp"
#include "rte/workarounds/open_mpi.hpp"

namespace libdpm::rte {
namespace {

constexpr std::size_t longest_info_value = 255;

std::string joined_arguments(const ProgramSpec& program) {
  const std::string all = fmt::to_string(fmt::join(program.arguments.begin() + 1, program.arguments.end(), " "));
  return all.substr(0, longest_info_value);
}

Info request_for(const JobSpec& spec, int index) {
  const ProgramSpec& program = spec.programs[index];
  std::vector<std::string> soft;
  for (const CountRange& range : program.soft)
    soft.push_back(fmt::format("{}:{}:{}", range.first, range.last, range.step));
  Info request{{"command", program.arguments.at(0)},
               {"argv", joined_arguments(program)},
               {"maxprocs", std::to_string(program.processes)},
               {"soft", fmt::to_string(fmt::join(soft, ","))},
               {"arch", program.architecture},
               {"wdir", program.folder},
               {"mpi_initial_errhandler", spec.initial_errhandler}};
  std::erase_if(request, [](const auto& key) { return key.second.empty() || key.second.size() > longest_info_value; });
  return request;
}

/// What mpirun sets, for scripts to read.
Environment open_mpi_identity(const Job& job, int rank) {
  const std::string size = std::to_string(job.model().size());
  Environment variables = program_identity(job, job.model().appnums[rank]);
  variables.insert({{"OMPI_COMM_WORLD_SIZE", size},
                    {"OMPI_COMM_WORLD_LOCAL_SIZE", size},
                    // The manager has bound the rank or left it free, and Open MPI must not do otherwise.
                    {"OMPI_MCA_orte_bound_at_launch", "1"}});
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK"}) {
    variables[name] = std::to_string(rank);
  }
  if (job.is_crowded()) variables.emplace("OMPI_MCA_mpi_oversubscribe", "1");  // it then yields when idle
  if (const int crowding = job.model().size() / job.tree().processors; crowding >= 4)
    variables[crowding_variable] = std::to_string(crowding);
  return variables;
}

bool has_variable_like(const Environment& environment, std::string_view prefix) {
  const auto first = environment.lower_bound(prefix);
  return first != environment.end() && first->first.starts_with(prefix);
}

/// For any process of Open MPI that has no peers on other hosts. Each component that it loads costs it 0.2 ms or more.
Environment open_mpi_defaults(const Environment& chosen, const std::string& folder) {
  Environment defaults{
      // Probing for network fabrics takes 200 ms.
      {"OMPI_MCA_pml", "ob1"},
      {"OMPI_MCA_btl", "self,vader"},
      {"OMPI_MCA_reachable", "^netlink"},
      // Only launchers use the others.
      {"OMPI_MCA_state", "app"},
      {"OMPI_MCA_errmgr", "default_app"},
      // There, segments go with the job even if it is killed.
      {"OMPI_MCA_btl_vader_backing_directory", folder},
      {"OMPI_MCA_osc_sm_backing_directory", folder},
      {"OMPI_MCA_osc_rdma_backing_directory", folder},
  };
  // These are for networks, or do nothing unless a parameter of theirs asks for it.
  if (!has_variable_like(chosen, "OMPI_MCA_coll_") && !has_variable_like(chosen, "OMPI_MCA_pml_monitoring"))
    defaults["OMPI_MCA_coll"] = "^adapt,han,hcoll,monitoring,sm,ucc";
  if (!has_variable_like(chosen, "OMPI_MCA_shmem_")) defaults["OMPI_MCA_shmem"] = "mmap";
  return defaults;
}

Environment open_mpi_client_defaults() {
  return {
      // Otherwise the ranks of Open MPI 4 take a foreign PMIx server for none, and run as singletons.
      {"OMPI_MCA_schizo", "ompi"},
      {"OMPI_MCA_ess", "pmi"},
      {"OMPI_MCA_pmix", "^cray,flux,isolated,s1,s2"},
  };
}

/// MPICH spends half of its MPI_Init on finding devices, which a job on one host does not use. A spawned rank withdraws
/// these afterwards, so that the program's own use of hwloc finds them.
Environment mpich_defaults() {
  return {{"HWLOC_COMPONENTS", "-linuxio,-pci,-opencl"}, {"HWLOC_PLUGINS_BLACKLIST", "hwloc_gl,hwloc_xml_libxml"}};
}

/// A rank of a resilient job starts its MPI alone, so that needs no launcher, device or way to another process. The
/// ranks may be of any MPIs, each of which ignores the others' variables.
Environment resilient_defaults(const Environment& chosen, const std::string& folder) {
  Environment defaults{
      {"OMPI_MCA_btl", "self"},
      // The rank withdraws these after MPI_Init. hwloc's x86 backend moves the process to each processor in turn.
      {"HWLOC_COMPONENTS", "-linuxio,-pci,-opencl,-x86"},
      {"HWLOC_PLUGINS_PATH", ""},
      {"UCX_TLS", "self"},
  };
  defaults.merge(open_mpi_defaults(chosen, folder));
  return defaults;
}

}  // namespace

Protocol protocol_of(const JobSpec& spec) {
  return spec.protocol.value_or(spec.mpi == MpiFamily::openmpi ? Protocol::pmix : Protocol::pmi1);
}

bool may_be_singleton(const Job& job) {
  const JobSpec& spec = job.order().spec;
  return spec.resilient ||
         (spec.mpi == MpiFamily::openmpi && !spec.protocol && job.has_waiting_parent() && job.model().size() == 1);
}

Environment program_identity(const Job& job, int index) {
  if (job.order().spec.non_mpi || job.is_resilient() || job.order().spec.mpi != MpiFamily::openmpi) return {};
  const std::vector<int>& counts = job.placement().counts;
  std::vector<int> first_ranks(counts.size());
  std::exclusive_scan(counts.begin(), counts.end(), first_ranks.begin(), 0);
  const ProgramSpec& program = job.order().spec.programs[index];
  const std::string size = std::to_string(job.model().size());
  const std::string arguments = joined_arguments(program);
  Environment variables{{"OMPI_MCA_orte_ess_num_procs", size},
                        {"OMPI_MCA_num_procs", size},
                        {"OMPI_UNIVERSE_SIZE", std::to_string(job.model().universe_size)},
                        {"OMPI_NUM_APP_CTX", std::to_string(counts.size())},
                        {"OMPI_APP_CTX_NUM_PROCS", fmt::to_string(fmt::join(counts, " "))},
                        {"OMPI_FIRST_RANKS", fmt::to_string(fmt::join(first_ranks, " "))},
                        {"OMPI_COMMAND", std::filesystem::path(program.arguments.at(0)).filename()},
                        {"OMPI_MCA_initial_wdir", program.folder}};
  if (!arguments.empty()) variables["OMPI_ARGV"] = arguments;
  return variables;
}

Environment program_environment(const Job& job, int program) {
  const JobSpec& spec = job.order().spec;
  Environment environment = job.order().environment;
  if (environment.contains("PWD")) environment["PWD"] = spec.programs[program].folder;
  for (const std::string& assignment : spec.programs[program].environment) assign(environment, assignment);
  if (!job.placement().is_local && ends_at_terminal(spec.streams, *job.streams()))
    environment.emplace(terminal_variable, "1");
  if (!spec.connects_back()) return environment;
  const std::string& library = spec.programs[program].library;
  add_preload(environment, library.empty() ? spec.library : library);
  environment.merge(to_variables({job.model().id, job.has_waiting_parent(), spec.detached, spec.initial_errhandler,
                                  job.tree().id, program, job.model().universe_size, request_for(spec, program)}));
  return environment;
}

void add_local_variables(Environment& environment, const Job& job, int rank, const std::string& folder) {
  const JobSpec& spec = job.order().spec;
  if (spec.resilient) {
    add_defaults(environment, open_mpi_singleton_variables(fmt::format("{}/{}", folder, rank)));
    return add_defaults(environment, resilient_defaults(environment, folder));
  }
  if (spec.mpi == MpiFamily::mpich && job.has_waiting_parent()) add_defaults(environment, mpich_defaults());
  if (spec.non_mpi || protocol_of(spec) != Protocol::pmix || spec.mpi != MpiFamily::openmpi) return;
  for (const auto& [name, value] : open_mpi_identity(job, rank)) environment[name] = value;
  if (may_be_singleton(job)) offer_singleton_start(environment, folder);
  add_defaults(environment, open_mpi_client_defaults());
  add_defaults(environment, open_mpi_defaults(environment, folder));
}

Environment world_variables(const Job& job) {
  if (!job.is_resilient()) return {};
  WorldPlan plan{.collectives = value_in(program_environment(job, 0), settings::collectives.name)};
  std::vector<int> ranks_on_host(job.placement().hosts.size());
  for (const RankPlace& place : job.placement().ranks) {
    plan.hosts.push_back(place.host);
    // Other hosts are taken to be built like this one.
    plan.is_oversubscribed |= ++ranks_on_host[place.host] > job.tree().processors;
  }
  return to_variables(plan);
}

void add_place_variables(Environment& environment, const Job& job, int rank, int local_rank, int local_size) {
  environment.merge(place_variables(rank, job.model().size()));
  // Scripts know these names. MPICH's would lead it to look for a PMI server.
  environment["OMPI_COMM_WORLD_RANK"] = std::to_string(rank);
  environment["OMPI_COMM_WORLD_SIZE"] = std::to_string(job.model().size());
  environment["OMPI_COMM_WORLD_LOCAL_RANK"] = std::to_string(local_rank);
  environment["OMPI_COMM_WORLD_LOCAL_SIZE"] = std::to_string(local_size);
}

}  // namespace libdpm::rte
