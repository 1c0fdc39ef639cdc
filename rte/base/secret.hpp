#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace libdpm::rte {

/// 64 bits from the system's random source.
std::uint64_t random_number();

/// 128 random bits that admit whoever knows them. Never log one.
class Secret {
 public:
  static Secret generate();
  static std::optional<Secret> from_hex(std::string_view digits);
  std::string to_hex() const;

  /// Takes the same time wherever the two differ.
  bool operator==(const Secret& other) const {
    return ((words_[0] ^ other.words_[0]) | (words_[1] ^ other.words_[1])) == 0;
  }

  void serialize(auto& archive) { archive(words_); }

 private:
  std::array<std::uint64_t, 2> words_{};
};

}  // namespace libdpm::rte
