#pragma once

// A spawn whose ranks all run on one other host needs no launcher of its own. The first such spawn has the site's
// launcher start an agent there, `dpm agent`, which calls the process manager. For this job and later ones, the agent
// starts the shims and serves MPI_Init, as the manager does on its own host.
//
// A resilient job has an agent on each of its hosts, each with its own launcher: one launcher for all would end them
// all when it loses a host.

#include <variant>

#include "rte/base/bytes.hpp"
#include "rte/base/process_name.hpp"
#include "rte/base/secret.hpp"
#include "rte/job/job_spec.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::rte::agent {

/// In which the agent gives each shim its rank.
inline constexpr const char* rank_variable = "DPM_BIRTH_RANK";

// From the agent.

/// The first frame. Answered by Welcome.
struct Hello {
  Secret secret;
  void serialize(auto& archive) { archive(secret); }
};

/// Answered by Start, or by Kill.
struct Opened {
  JobId job{};
  /// In the host's shared memory. It goes with the job.
  std::string folder;
  void serialize(auto& archive) { archive(job, folder); }
};

struct Aborted {
  JobId job{};
  std::optional<int> rank;
  int exit_code = 0;
  std::string text;
  void serialize(auto& archive) { archive(job, rank, exit_code, text); }
};

/// The last word on a job: none of its shims is left.
struct Closed {
  JobId job{};
  /// The first thing that went wrong, or empty.
  std::string cause;
  void serialize(auto& archive) { archive(job, cause); }
};

// From the manager.

struct Welcome {
  /// What the launcher was started with. Where it has passed that on, it is the first spawn's and not the host's.
  Environment launcher_environment;
  void serialize(auto& archive) { archive(launcher_environment); }
};

/// Answered by Opened, or by Closed.
struct Open {
  JobId job{};
  /// How many ranks each program has.
  std::vector<int> counts;
  int universe_size = 1;
  /// Unset for programs that need none.
  std::optional<Protocol> protocol;
  Layout layout;
  /// Those on the agent's host.
  std::vector<int> ranks;
  void serialize(auto& archive) { archive(job, counts, universe_size, protocol, layout, ranks); }
};

struct Start {
  JobId job{};
  /// For the shims.
  std::string invitation;
  void serialize(auto& archive) { archive(job, invitation); }
};

struct Kill {
  JobId job{};
  void serialize(auto& archive) { archive(job); }
};

using Report = std::variant<Hello, Opened, Aborted, Closed>;
using Order = std::variant<Welcome, Open, Start, Kill>;

Bytes report_frame(const Report& report);
Bytes order_frame(const Order& order);
Report read_report(ByteView frame);
Order read_order(ByteView frame);

}  // namespace libdpm::rte::agent
