// dpm names. It never shows a port name, which holds a secret.

#include "cli/commands.hpp"
#include "cli/display.hpp"
#include "cli/json.hpp"
#include "rte/base/error.hpp"
#include "rte/names/name_store.hpp"

namespace libdpm::cli {

int show_names(Format format) {
  const std::vector<rte::NameRecord> names = rte::list_names();
  std::vector<Row> rows{{"JOB", "HOST", "PID", "SCOPE", "PERSISTENCE", "SERVICE"}};
  for (const rte::NameRecord& name : names) {
    rows.push_back({to_string(name.job), as_word(name.host), std::to_string(name.pid),
                    std::string(rte::to_string(name.scope)), std::string(rte::to_string(name.persistence)),
                    as_word(name.service)});
  }
  format == Format::json ? print_json(names) : print_table(rows);
  return 0;
}

int remove_names(const std::vector<std::string>& services) {
  int status = 0;
  for (const std::string& service : services) {
    if (rte::remove_name(service) > 0) continue;
    fmt::print(stderr, "dpm: {} is not published\n", quote(service));
    status = 1;
  }
  return status;
}

}  // namespace libdpm::cli
