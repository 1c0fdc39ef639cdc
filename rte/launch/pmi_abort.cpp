#include "rte/launch/pmi_abort.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <cstdlib>

#include "rte/base/text.hpp"

namespace libdpm::rte {

void abort_over_pmi(int exit_code) {
  const char* socket = std::getenv("PMI_FD");
  if (socket == nullptr) return;
  const std::string line = fmt::format("cmd=abort exitcode={}\n", exit_code);
  ::send(parse_integer<int>(socket).value_or(-1), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace libdpm::rte
