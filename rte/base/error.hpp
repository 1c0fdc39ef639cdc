#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

namespace libdpm {

/// MPI's error classes, in numbers of our own: they travel between jobs whose hosts number them differently.
/// New ones go at the end.
enum class Failure : std::uint8_t {
  other,
  access,
  amode,
  argument,
  assertion,
  bad_file,
  base,
  buffer,
  comm,
  conversion,
  count,
  dims,
  disp,
  file,
  file_exists,
  file_in_use,
  group,
  info,
  info_value,
  internal,
  io,
  lock_type,
  name,
  no_memory,
  no_space,
  no_such_file,
  not_same,
  op,
  port,
  process_aborted,
  quota,
  rank,
  read_only,
  request,
  rma_attach,
  rma_conflict,
  rma_flavor,
  rma_range,
  rma_shared,
  rma_sync,
  root,
  service,
  size,
  spawn,
  tag,
  topology,
  truncate,
  type,
  unsupported_datarep,
  unsupported_operation,
  win,
  process_failed_pending,
  revoked,
};

/// The project's one exception: an error class, and the cause as it was observed. `api/` turns it into an MPI error.
class Error : public std::exception {
 public:
  Error() = default;
  Error(Failure failure, std::string cause) : failure_(failure), cause_(std::move(cause)) {}

  Failure failure() const { return failure_; }
  const char* what() const noexcept override { return cause_.c_str(); }

  void serialize(auto& archive) { archive(failure_, cause_); }

 private:
  Failure failure_ = Failure::other;
  std::string cause_;
};

[[noreturn, gnu::cold]] void throw_formatted(Failure failure, fmt::string_view format, fmt::format_args arguments);

/// Throws an Error. The cause is a lower-case clause without the MPI call's name, which `api/` puts before it.
template <class... Arguments>
[[noreturn, gnu::cold]] void fail(Failure failure, fmt::format_string<Arguments...> cause, Arguments&&... arguments) {
  throw_formatted(failure, cause, fmt::make_format_args(arguments...));
}

/// Throws "cannot <action>: <what errno says>".
[[noreturn, gnu::cold]] void fail_system(Failure failure, std::string_view action);

/// What an errno value means. For an exhausted resource, this names the resource.
std::string system_message(int error_number);

/// Users' text for a message: in quotes, cut to a readable length, with control characters escaped.
std::string quote(std::string_view text);

}  // namespace libdpm
