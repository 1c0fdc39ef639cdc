#include "rte/names/name_record.hpp"

#include "rte/base/codec.hpp"

namespace libdpm::rte {
namespace {

constexpr std::string_view signature = "dpm-name";
constexpr std::uint8_t format_version = 1;

}  // namespace

std::string_view to_string(NameScope scope) {
  if (scope == NameScope::user) return "user";
  return scope == NameScope::job ? "job" : "family";
}

std::string_view to_string(Persistence persistence) {
  return persistence == Persistence::publisher ? "publisher" : "indefinite";
}

Bytes format_record(const NameRecord& record) {
  Bytes bytes;
  Encoder encoder(bytes);
  encoder.put(signature.data(), signature.size());
  encoder(format_version, record);
  return bytes;
}

std::optional<NameRecord> parse_record(ByteView bytes) {
  if (bytes.size() <= signature.size() || !text_of(bytes).starts_with(signature)) return {};
  if (const int version = std::to_integer<int>(bytes[signature.size()]); version != format_version) {
    fail(Failure::other, "a name record has format version {}, and this libdpm reads {}", version, format_version);
  }
  try {
    auto record = decode<NameRecord>(bytes.subspan(signature.size() + 1));
    if (record.scope > NameScope::user || record.persistence > Persistence::indefinite) return {};
    return record;
  } catch (const Error&) {
    return {};
  }
}

}  // namespace libdpm::rte
