#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rte/base/info.hpp"

namespace libdpm::rte {

/// Variables by name.
using Environment = Info;

/// Applies NAME=value.
void assign(Environment& environment, std::string_view assignment);

/// The fallback if the variable is unset or empty.
std::string value_in(const Environment& environment, std::string_view name, std::string_view fallback = "");

Environment own_environment();

/// This process's variables as a job that it starts should get them: without what its launcher and its native MPI set
/// to identify it, what libdpm added for it, and libdpm's entry in LD_PRELOAD.
Environment inheritable_environment();

/// A pattern is a name, or the start of names and a `*`.
void erase_matching(Environment& environment, std::span<const std::string_view> patterns);

/// Removes what a batch system has set for one node or step, and is wrong on another: GPUs and network keys above all.
/// The variables that `chosen` assigns stay.
void erase_node_variables(Environment& environment, const std::vector<std::string>& chosen = {});

/// Sets each variable that the user has not, and records that, so that the process's own children do not take it for
/// the user's wish.
void add_defaults(Environment& environment, const Environment& defaults);

/// Sets variables of this process, and records them as defaults.
void replace_own_defaults(const Environment& defaults);

/// Unsets those defaults of this process that were for the native MPI_Init alone.
void withdraw_start_up_defaults();

/// Appends to LD_PRELOAD, which keeps a sanitizer's runtime or a profiler in front.
void add_preload(Environment& environment, const std::string& library);

/// The null-terminated array of strings that exec takes.
class StringArray {
 public:
  explicit StringArray(std::vector<std::string> strings);
  explicit StringArray(const Environment& environment);
  StringArray(const StringArray&) = delete;

  char* const* get() const { return pointers_.data(); }

 private:
  std::vector<std::string> strings_;
  std::vector<char*> pointers_;
};

}  // namespace libdpm::rte
