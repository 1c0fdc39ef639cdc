#include "dpm/timeout.hpp"

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::dpm {

std::optional<Seconds> timeout_in(const Info& info) {
  const auto key = info.find("timeout");
  if (key == info.end()) return {};
  if (const std::optional<Seconds> seconds = rte::parse_seconds(key->second)) return seconds;
  fail(Failure::info_value, "the key timeout is {}, but must be a number of seconds", quote(key->second));
}

}  // namespace libdpm::dpm
