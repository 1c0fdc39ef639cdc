#pragma once

// A job as every bootstrap protocol sees it: what its ranks may read, and what they may ask for.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rte/base/info.hpp"
#include "rte/base/process_name.hpp"
#include "rte/keys/spawn_keys.hpp"

namespace libdpm::rte {

struct JobModel {
  JobId id{};
  /// For each rank, the index of its program.
  std::vector<int> appnums;
  int universe_size = 0;
  /// The job's key-value space.
  Info values;
  /// The rank that asked for this job through its bootstrap protocol, if one did.
  std::optional<ProcessName> spawner;

  int size() const { return static_cast<int>(appnums.size()); }
  bool has_rank(long long rank) const { return rank >= 0 && rank < size(); }
  /// For protocols that know a job by a positive int.
  int number() const { return static_cast<int>(static_cast<std::uint64_t>(id) % 0x7fffffff) + 1; }
};

struct SpawnRequest {
  std::vector<ProgramRequest> programs;
  /// What the new job's key-value space starts with.
  Info values;
};

/// What ranks report and ask for. No call destroys its caller.
class JobControl {
 public:
  virtual ~JobControl() = default;

  /// The rank has spoken. From now until left(), its end is a failure.
  virtual void joined(int rank) = 0;
  virtual void left(int rank) = 0;
  /// Its connection closed between the two.
  virtual void lost(int rank) = 0;
  /// Some protocols do not say which rank it was.
  virtual void aborted(std::optional<int> rank, int exit_code, std::string_view text) = 0;

  /// These four throw an Error to refuse.
  virtual void publish(const std::string& service, const std::string& port, const Info& info) = 0;
  virtual void unpublish(const std::string& service) = 0;
  virtual std::optional<std::string> lookup(const std::string& service) = 0;
  virtual JobId spawn(int rank, const SpawnRequest& request) = 0;

  /// The services that the job has published and not unpublished.
  virtual std::vector<std::string> published() const = 0;
  /// A running job of the same process manager, or null.
  virtual const JobModel* find_job(JobId id) const = 0;
};

}  // namespace libdpm::rte
