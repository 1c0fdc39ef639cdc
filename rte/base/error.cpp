#include "rte/base/error.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <system_error>

namespace libdpm {

void throw_formatted(Failure failure, fmt::string_view format, fmt::format_args arguments) {
  throw Error(failure, fmt::vformat(format, arguments));
}

void fail_system(Failure failure, std::string_view action) {
  const int error_number = errno;
  fail(failure, "cannot {}: {}", action, system_message(error_number));
}

std::string system_message(int error_number) {
  std::string message = std::generic_category().message(error_number);
  if (error_number == EMFILE || error_number == ENFILE) message += " (out of file descriptors; see ulimit -n)";
  return message;
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 160;  // MPI_MAX_ERROR_STRING is 256 on Open MPI
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

}  // namespace libdpm
