#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rte/base/bytes.hpp"
#include "rte/base/process_name.hpp"

namespace libdpm::rte {

/// The longest service name and port name. MPI_MAX_PORT_NAME is 1,024 at most, and PMIx's keys have 511 bytes.
inline constexpr std::size_t name_length_limit = 4096;

/// Who finds a name: the publisher's job, the tree of spawns that it belongs to, or all of the user's processes.
enum class NameScope : std::uint8_t { job, family, user };

/// How long a name lasts, unless it is unpublished: as long as its publisher, or for good.
enum class Persistence : std::uint8_t { publisher, indefinite };

struct NameRecord {
  std::string service;
  /// Holds the port's secret: never show it.
  std::string port;
  NameScope scope = NameScope::user;
  Persistence persistence = Persistence::publisher;
  // The publisher.
  JobId job{};
  std::string host;
  std::int32_t pid = 0;

  bool operator==(const NameRecord&) const = default;
  void serialize(auto& archive) { archive(service, port, scope, persistence, job, host, pid); }
};

std::string_view to_string(NameScope scope);
std::string_view to_string(Persistence persistence);

/// The contents of a record's file, which start with the format's version.
Bytes format_record(const NameRecord& record);

/// Nothing for bytes that are no whole record. Throws an Error for another version of the format.
std::optional<NameRecord> parse_record(ByteView bytes);

}  // namespace libdpm::rte
