#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rte/base/descriptor.hpp"
#include "rte/base/info.hpp"
#include "rte/base/process_name.hpp"
#include "rte/names/name_record.hpp"

namespace libdpm::rte {

/// One process's view of the published names: a file for each, in the user's name folder (DPM_NAME_DIR).
/// A publisher holds a lock on its file, which is how others know that it lives. Any thread may call it.
///
/// A bad `range`, `ompi_global_scope` or `persistence` key gives Error(Failure::info_value).
class NameStore {
 public:
  /// Touches nothing yet. `family` is the job at the root of this one's tree of spawns, if that is another.
  explicit NameStore(JobId job, std::optional<JobId> family = {}) : job_(job), family_(family.value_or(job)) {}
  /// Unpublishes this process's names, except the persistent ones.
  ~NameStore();

  /// Throws Error(Failure::service) if the name is taken in that scope, or too long.
  void publish(std::string_view service, std::string_view port, const Info& info);

  /// Any of the user's processes that knows the port may. Throws Error(Failure::service) if no such name is published.
  void unpublish(std::string_view service, std::string_view port, const Info& info);

  /// Never waits. Without a scope key, the narrowest scope that has the name wins.
  std::optional<std::string> find(std::string_view service, const Info& info);

 private:
  std::string path_of(std::string_view service, NameScope scope) const;

  JobId job_;
  JobId family_;
  std::mutex mutex_;
  /// The locked files of this process's names, by path.
  std::map<std::string, Descriptor> held_;
};

/// All of the user's live names, in order of service name. Records of dead publishers are cleared away.
std::vector<NameRecord> list_names();

/// Removes a service name from every scope, and returns how many records that were.
int remove_name(std::string_view service);

}  // namespace libdpm::rte
