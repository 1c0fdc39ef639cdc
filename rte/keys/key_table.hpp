#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rte/job/job_spec.hpp"

namespace libdpm::rte {

/// What the keys of one program fill in.
struct Draft {
  JobSpec& job;
  ProgramSpec& program;
  /// Folders in which to look for the command.
  std::vector<std::string> search_path;
};

struct SpawnKey {
  enum class Scope { program, job };

  std::string_view name;
  /// Other spellings, or empty.
  std::array<std::string_view, 2> aliases;
  Scope scope;
  /// Keys with the same non-empty word here exclude each other.
  std::string_view rivalry;
  /// The form of a value and what it means, as the manual prints them.
  std::string_view form;
  std::string_view meaning;
  /// Throws an Error that says what is wrong with the value. The caller adds the key's name.
  void (*apply)(Draft& draft, std::string_view value);
};

/// Every key, in the order in which they are applied.
std::span<const SpawnKey> spawn_keys();

/// By name or alias. Null for a key that libdpm does not know.
const SpawnKey* find_spawn_key(std::string_view spelling);

}  // namespace libdpm::rte
