#include "rte/bootstrap/pmix_server.hpp"

#include <fmt/ranges.h>
#include <hwloc.h>

#include <cstdlib>
#include <future>
#include <numeric>

#include "rte/bootstrap/pmix_info.hpp"
#include "rte/bootstrap/pmix_upcalls.hpp"
#include "rte/workarounds/pmix_clients.h"
#include "rte/workarounds/pmix_nagle.hpp"

namespace libdpm::rte {
namespace {

/// Variables of the process manager, unless the user has set them. Ranks do not inherit them.
constexpr std::pair<const char*, const char*> server_settings[]{
    // Ranks get their data in messages: shared-memory stores cost more to set up than they save on one host.
    {"PMIX_MCA_gds", "hash"},
    // A lost rank is reported at once, not after a second.
    {"PMIX_MCA_pmix_event_caching_window", "0"},
    // hwloc's plugins are for devices and XML, and take 5 ms to load.
    {"HWLOC_PLUGINS_PATH", ""},
};

/// Unless it is given a topology, the server spends 20 ms or more on discovering one. It shares it with no rank, and
/// the ledger does the placing, so any will do.
pmix_topology_t* token_topology() {
  static hwloc_topology_t topology = nullptr;
  static pmix_topology_t described{const_cast<char*>("hwloc")};
  hwloc_topology_init(&topology);
  hwloc_topology_set_synthetic(topology, "pu:1");
  hwloc_topology_load(topology);
  described.topology = topology;
  return &described;
}

using CString = std::unique_ptr<char, decltype(&std::free)>;

void add_map(PmixInfo& info, const char* key, pmix_status_t (*generate)(const char*, char**), const std::string& list) {
  char* map = nullptr;
  check_pmix(generate(list.c_str(), &map), "describe a job to PMIx");
  info.load(key, CString(map, std::free).get(), PMIX_REGEX);
}

void add_programs_and_ranks(PmixInfo& info, const JobModel& job, const Placement& placement) {
  std::vector<int> first_ranks(placement.counts.size());
  std::exclusive_scan(placement.counts.begin(), placement.counts.end(), first_ranks.begin(), 0);
  for (std::size_t program = 0; program < first_ranks.size(); ++program) {
    PmixInfo app;
    app.add_count(PMIX_APPNUM, program).add_count(PMIX_APP_SIZE, placement.counts[program]);
    app.add(PMIX_APPLDR, pmix_rank_t(first_ranks[program]), PMIX_PROC_RANK);
    info.add(PMIX_APP_INFO_ARRAY, app);
  }
  for (int rank = 0; rank < job.size(); ++rank) {
    PmixInfo data;
    data.add(PMIX_RANK, pmix_rank_t(rank), PMIX_PROC_RANK).add(PMIX_GLOBAL_RANK, pmix_rank_t(rank), PMIX_PROC_RANK);
    data.add(PMIX_APP_RANK, pmix_rank_t(rank - first_ranks[job.appnums[rank]]), PMIX_PROC_RANK);
    data.add_count(PMIX_APPNUM, job.appnums[rank])
        .add_count(PMIX_NODEID, 0)
        .add(PMIX_HOSTNAME, placement.hosts.front());
    data.add(PMIX_LOCAL_RANK, std::uint16_t(rank), PMIX_UINT16).add(PMIX_NODE_RANK, std::uint16_t(rank), PMIX_UINT16);
    if (const std::string& locality = placement.ranks[rank].binding.locality; !locality.empty())
      data.add(PMIX_LOCALITY_STRING, locality);
    if (job.spawner) {
      data.add(PMIX_SPAWNED, true, PMIX_BOOL);
      data.add(PMIX_PARENT_ID, pmix_process(namespace_of(job.spawner->job), job.spawner->rank), PMIX_PROC);
    }
    info.add(PMIX_PROC_DATA, data);
  }
}

PmixInfo describe_namespace(const JobModel& job, const Placement& placement) {
  std::vector<int> ranks(job.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  const std::string peers = fmt::to_string(fmt::join(ranks, ","));

  PmixInfo info;
  info.add(PMIX_JOBID, to_string(job.id)).add_count(PMIX_UNIV_SIZE, job.universe_size);
  info.add_count(PMIX_MAX_PROCS, std::max(job.universe_size, job.size()));
  for (const char* key : {PMIX_JOB_SIZE, PMIX_LOCAL_SIZE, PMIX_NODE_SIZE}) info.add_count(key, job.size());
  info.add_count(PMIX_JOB_NUM_APPS, placement.counts.size()).add_count(PMIX_NUM_NODES, 1);
  info.add(PMIX_LOCAL_PEERS, peers).add(PMIX_LOCALLDR, pmix_rank_t{0}, PMIX_PROC_RANK);
  add_map(info, PMIX_NODE_MAP, PMIx_generate_regex, placement.hosts.front());
  add_map(info, PMIX_PROC_MAP, PMIx_generate_ppn, peers);
  add_programs_and_ranks(info, job, placement);
  return info;
}

class Namespace final : public BootstrapServer {
 public:
  Namespace(const JobModel& job, PmixInfo info, JobControl& control) : name_(namespace_of(job.id)) {
    check_pmix(PMIx_server_register_nspace(pmix_process(name_, 0).nspace, job.size(), info.data(), info.size(), nullptr,
                                           nullptr),
               "register a job with PMIx");
    pmix_upcall_target().jobs[name_] = &control;
  }

  ~Namespace() override {
    pmix_upcall_target().jobs.erase(name_);
    // The server's thread frees the promise, which it may still be using when the wait ends.
    auto* const gone = std::make_unique<std::promise<void>>().release();
    const std::future<void> is_gone = gone->get_future();
    const auto deregistered = [](pmix_status_t, void* promise) {
      free_departed_pmix_clients();
      std::unique_ptr<std::promise<void>>(static_cast<std::promise<void>*>(promise))->set_value();
    };
    PMIx_server_deregister_nspace(pmix_process(name_, 0).nspace, deregistered, gone);
    is_gone.wait();
  }

  Descriptor admit(int rank, Environment& environment) override {
    const pmix_proc_t process = pmix_process(name_, rank);
    check_pmix(PMIx_server_register_client(&process, geteuid(), getegid(), nullptr, nullptr, nullptr),
               "register a rank with PMIx");
    char** variables = nullptr;
    const pmix_status_t status = PMIx_server_setup_fork(&process, &variables);
    for (char** entry = variables; entry != nullptr && *entry != nullptr; ++entry)
      assign(environment, CString(*entry, std::free).get());
    std::free(variables);
    check_pmix(status, "prepare a rank's PMIx variables");
    if (rank == 0) hasten_pmix_socket(environment[pmix_uri_variable]);
    return {};
  }

 private:
  std::string name_;
};

}  // namespace

PmixServer::PmixServer(Loop& loop, const std::string& folder) : folder_(folder) {
  pmix_upcall_target().loop = &loop;
  for (const auto& [name, value] : server_settings) setenv(name, value, 0);
  PmixInfo options;
  options.add(PMIX_SERVER_TMPDIR, folder).add(PMIX_SYSTEM_TMPDIR, folder).add(PMIX_HOSTNAME, this_host_name());
  options.load(PMIX_TOPOLOGY2, token_topology(), PMIX_TOPO);
  pmix_server_module_t upcalls = pmix_upcalls();
  check_pmix(PMIx_server_init(&upcalls, options.data(), options.size()), "start the PMIx server");
  watch_for_lost_pmix_clients();
}

PmixServer::~PmixServer() { PMIx_server_finalize(); }

std::unique_ptr<BootstrapServer> PmixServer::serve(const JobModel& job, const Placement& placement,
                                                   const std::string& folder, JobControl& control) {
  PmixInfo info = describe_namespace(job, placement);
  info.add(PMIX_TMPDIR, folder_).add(PMIX_NSDIR, folder).add(PMIX_TDIR_RMCLEAN, true, PMIX_BOOL);
  return std::make_unique<Namespace>(job, std::move(info), control);
}

}  // namespace libdpm::rte
