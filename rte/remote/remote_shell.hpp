#pragma once

// For hosts that have a user, a port or an IPv6 address, the launcher runs the dpm program in place of ssh. That adds
// what the launcher cannot say, and becomes the real one.

#include <span>
#include <string>
#include <vector>

#include "rte/hosts/hosts.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::rte {

class RemoteShell {
 public:
  /// The name under which the dpm program acts as one. Launchers choose their options by it.
  static constexpr std::string_view name = "ssh";

  /// `real` is the user's ssh, with its options.
  explicit RemoteShell(const std::vector<std::string>& real);

  /// Returns the name to give the launcher for that host.
  std::string route(const std::string& host, const Login& login);
  bool is_needed() const { return routes_ > 0; }

  /// Writes its files, sets the variable that leads to them, and returns the program for the launcher to run.
  std::string install(const std::string& folder, Environment& environment) const;

 private:
  /// Lines of words with tabs between: the real command, and then for each host its name and ssh's arguments.
  std::string table_;
  int routes_ = 0;
};

/// Becomes the real ssh, or throws an Error.
[[noreturn]] void run_remote_shell(std::span<const std::string> arguments);

}  // namespace libdpm::rte
