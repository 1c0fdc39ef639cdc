#pragma once

#include <cstdint>

namespace libdpm::comm {

/// What a vote can tell of the members' hosts and settings, in a bitwise or.
struct Census {
  /// A word that each member gives, beside its complement. The or of those shows the bits in which any two differ.
  struct Word {
    std::uint64_t ones = 0, zeros = 0;

    static Word of(std::uint64_t own) { return {own, ~own}; }
    std::uint64_t differences() const { return ones & zeros; }
    void serialize(auto& archive) { archive(ones, zeros); }
  };

  Word host, forced_algorithms;
  std::uint64_t lacks_processors = 0;

  void serialize(auto& archive) { archive(host, forced_algorithms, lacks_processors); }
};

}  // namespace libdpm::comm
