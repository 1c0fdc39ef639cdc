#include "rte/manager/rank_environment.hpp"

#include <fmt/ranges.h>

#include <filesystem>
#include <numeric>

#include "rte/launch/birth.hpp"
#include "rte/launch/crowding.hpp"
#include "rte/manager/job.hpp"
#include "rte/manager/terminal.hpp"
#include "rte/manager/tree.hpp"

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

Environment open_mpi_defaults(const std::string& folder) {
  return {
      // Otherwise the ranks of Open MPI 4 take a foreign PMIx server for none, and run as singletons.
      {"OMPI_MCA_schizo", "ompi"},
      // Probing for network fabrics takes 200 ms, and a job on one host needs none.
      {"OMPI_MCA_pml", "ob1"},
      {"OMPI_MCA_btl", "self,vader"},
      // Each spares the rank loading the components that only launchers use.
      {"OMPI_MCA_ess", "pmi"},
      {"OMPI_MCA_state", "app"},
      {"OMPI_MCA_errmgr", "default_app"},
      // There, segments go with the job even if it is killed.
      {"OMPI_MCA_btl_vader_backing_directory", folder},
      {"OMPI_MCA_osc_sm_backing_directory", folder},
      {"OMPI_MCA_osc_rdma_backing_directory", folder},
  };
}

/// MPICH spends half of its MPI_Init on finding devices, which a job on one host does not use. A spawned rank withdraws
/// these afterwards, so that the program's own use of hwloc finds them.
Environment mpich_defaults() {
  return {{"HWLOC_COMPONENTS", "-linuxio,-pci,-opencl"}, {"HWLOC_PLUGINS_BLACKLIST", "hwloc_gl,hwloc_xml_libxml"}};
}

/// A rank of a resilient job starts its MPI alone, so that needs no launcher, device or way to another process. The
/// ranks may be of any MPIs, each of which ignores the others' variables.
Environment singleton_defaults(const std::string& folder) {
  return {
      // Otherwise Open MPI 4 starts a daemon, or takes a batch system's variables for its launcher's.
      {"OMPI_MCA_schizo", "orte"},
      {"OMPI_MCA_ess", "singleton"},
      {"OMPI_MCA_ess_singleton_isolated", "1"},
      // All its singletons would share one folder, and remove it under each other.
      {"OMPI_MCA_orte_create_session_dirs", "0"},
      {"OMPI_MCA_orte_tmpdir_base", folder},
      {"OMPI_MCA_state", "app"},
      {"OMPI_MCA_errmgr", "default_app"},
      {"OMPI_MCA_pml", "ob1"},
      {"OMPI_MCA_btl", "self"},
      {"OMPI_MCA_coll", "basic,inter,libnbc,self"},
      {"OMPI_MCA_shmem", "mmap"},
      {"OMPI_MCA_reachable", "^netlink"},
      {"OMPI_MCA_osc_sm_backing_directory", folder},
      {"OMPI_MCA_osc_rdma_backing_directory", folder},
      // The rank withdraws the rest after MPI_Init. hwloc's x86 backend moves the process to each processor in turn.
      {"HWLOC_COMPONENTS", "-linuxio,-pci,-opencl,-x86"},
      {"HWLOC_PLUGINS_PATH", ""},
      {"UCX_TLS", "self"},
  };
}

}  // namespace

Protocol protocol_of(const JobSpec& spec) {
  return spec.protocol.value_or(spec.mpi == HostMpi::openmpi ? Protocol::pmix : Protocol::pmi1);
}

Environment program_identity(const Job& job, int index) {
  if (job.order().spec.non_mpi || job.is_resilient() || job.order().spec.mpi != HostMpi::openmpi) return {};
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
  if (spec.resilient) return add_defaults(environment, singleton_defaults(folder));
  if (spec.mpi == HostMpi::mpich && job.has_waiting_parent()) add_defaults(environment, mpich_defaults());
  if (spec.non_mpi || protocol_of(spec) != Protocol::pmix || spec.mpi != HostMpi::openmpi) return;
  for (const auto& [name, value] : open_mpi_identity(job, rank)) environment[name] = value;
  add_defaults(environment, open_mpi_defaults(folder));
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
