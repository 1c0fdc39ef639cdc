#pragma once

// What OpenPMIx's server asks of the process manager. Its callbacks carry no context, so this state is the process's.

#include <pmix_server.h>

#include <functional>
#include <map>
#include <string>

#include "rte/base/secret.hpp"
#include "rte/bootstrap/job_model.hpp"
#include "rte/net/loop.hpp"

namespace libdpm::rte {

struct PmixUpcallTarget {
  /// Set before the server starts.
  Loop* loop = nullptr;
  const std::string secret = Secret::generate().to_hex();
  /// By namespace. It belongs to the loop.
  std::map<std::string, JobControl*> jobs;
};

PmixUpcallTarget& pmix_upcall_target();

/// The server listens on loopback, and believes a client that names a namespace and says whose it is. Any user can
/// learn a job's id, so the name holds a secret too.
std::string namespace_of(JobId job);

/// From the server's thread: runs `work` on the loop, for the job that `process` belongs to. If that job has ended, or
/// `work` throws an Error, `failed` gets a status instead.
void for_job_of(const pmix_proc_t& process, std::function<void(JobControl& job, int rank)> work,
                std::function<void(pmix_status_t)> failed);

pmix_server_module_t pmix_upcalls();

/// Call it once the server runs.
void watch_for_lost_pmix_clients();

/// Fills in publish, lookup and unpublish.
void add_name_upcalls(pmix_server_module_t& module);

}  // namespace libdpm::rte
