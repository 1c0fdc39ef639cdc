#include "rte/workarounds/hydra.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <cstdlib>
#include <fstream>

#include "rte/base/text.hpp"

namespace libdpm::rte {

void abort_over_pmi(int exit_code) {
  const char* socket = std::getenv("PMI_FD");
  if (socket == nullptr) return;
  const std::string line = fmt::format("cmd=abort exitcode={}\n", exit_code);
  ::send(parse_integer<int>(socket).value_or(-1), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

std::optional<int> unnoticed_failure(pid_t launcher) {
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", launcher));
  for (pid_t child = 0; children >> child;) {
    // "pid (name) state ...", which ends in a dead process's wait status.
    std::string line;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", child)), line);
    const std::size_t name_end = line.rfind(')');
    if (name_end == std::string::npos || line.compare(name_end, 3, ") Z") != 0) continue;
    constexpr std::size_t status_field = 52 - 2;  // of proc(5), counted from the name's end
    const auto fields = split(std::string_view(line).substr(name_end), ' ');
    const int wait_status = fields.size() > status_field ? parse_integer<int>(fields[status_field]).value_or(0) : 0;
    if (wait_status != 0) return wait_status;
  }
  return {};
}

}  // namespace libdpm::rte
