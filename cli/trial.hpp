#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rte/system/environment.hpp"

namespace libdpm::cli {

/// One run of a command under a deadline, with its output kept.
class Trial {
 public:
  /// `command` starts with a path. Whatever it leaves running is killed.
  Trial(const std::vector<std::string>& command, const rte::Environment& environment);

  /// The rest of the output's line that starts with this word. Throws an Error that tells what happened instead.
  std::string fact(std::string_view word) const;
  /// Throws that Error unless the command has exited with status 0.
  void require_success() const;

  /// The rest of the first line of its output that has those words.
  std::optional<std::string> after(std::string_view words) const;

 private:
  [[noreturn]] void explain() const;

  /// Empty after a success.
  std::string bad_end_;
  std::string output_;
};

}  // namespace libdpm::cli
