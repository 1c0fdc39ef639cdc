#include "dpm/port_name.hpp"

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::dpm {
namespace {

constexpr int format_version = 1;
enum Field { version, job, rank, host, socket_id, tcp_port, ips, secret, field_count };

template <class Value>
Value require(std::optional<Value> value, std::string_view what) {
  if (!value) fail(Failure::port, "the port name is malformed: its {} cannot be read", what);
  return *value;
}

}  // namespace

std::string port_name_of(const comm::BusinessCard& port) {
  return port_name_without_secret(port) + port.secret.to_hex();
}

std::string port_name_without_secret(const comm::BusinessCard& port) {
  std::string addresses;
  for (const std::string& ip : port.address.ips) addresses += (addresses.empty() ? "" : ",") + ip;
  return fmt::format("dpm{}/{}/{}/{:016x}/{:016x}/{}/{}/", format_version, to_string(port.name.job), port.name.rank,
                     static_cast<std::uint64_t>(port.address.host), port.address.id, port.address.tcp_port, addresses);
}

comm::BusinessCard parse_port_name(std::string_view name) {
  using rte::parse_integer;
  name = rte::trim(name);
  if (name.size() > longest_port_name) fail(Failure::port, "the port name is over {} bytes long", longest_port_name);
  const std::vector<std::string_view> fields = rte::split(name, '/');
  const auto its_version = name.starts_with("dpm") ? parse_integer<int>(fields[version].substr(3)) : std::nullopt;
  if (!its_version) fail(Failure::port, "{} is not a port name from libdpm's MPI_Open_port", quote(name.substr(0, 40)));
  if (*its_version != format_version) {
    fail(Failure::port, "the port name is in format {}, and this libdpm reads format {}", *its_version, format_version);
  }
  if (fields.size() != field_count) fail(Failure::port, "the port name is malformed: it may have been cut short");

  comm::BusinessCard port;
  port.name.job = JobId{require(parse_integer<std::uint64_t>(fields[job], 16), "job")};
  port.name.rank = require(parse_integer<std::int32_t>(fields[rank]), "rank");
  port.address.host = rte::HostId{require(parse_integer<std::uint64_t>(fields[host], 16), "host")};
  port.address.id = require(parse_integer<std::uint64_t>(fields[socket_id], 16), "socket");
  port.address.tcp_port = require(parse_integer<std::uint16_t>(fields[tcp_port]), "TCP port");
  for (const std::string_view ip : rte::split(fields[ips], ',')) port.address.ips.emplace_back(ip);
  port.secret = require(rte::Secret::from_hex(fields[secret]), "secret");
  return port;
}

}  // namespace libdpm::dpm
