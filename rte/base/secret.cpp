#include "rte/base/secret.hpp"

#include <unistd.h>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::rte {

std::uint64_t random_number() {
  std::uint64_t number = 0;
  if (getentropy(&number, sizeof number) != 0) fail_system(Failure::other, "read the system's random source");
  return number;
}

Secret Secret::generate() {
  Secret secret;
  secret.words_ = {random_number(), random_number()};
  return secret;
}

std::optional<Secret> Secret::from_hex(std::string_view digits) {
  if (digits.size() != 32) return {};
  const auto high = parse_integer<std::uint64_t>(digits.substr(0, 16), 16);
  const auto low = parse_integer<std::uint64_t>(digits.substr(16), 16);
  if (!high || !low) return {};
  Secret secret;
  secret.words_ = {*high, *low};
  return secret;
}

std::string Secret::to_hex() const { return fmt::format("{:016x}{:016x}", words_[0], words_[1]); }

}  // namespace libdpm::rte
