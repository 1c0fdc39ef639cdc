#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "rte/base/clock.hpp"

namespace libdpm::rte {

/// An environment variable that users may set.
struct Setting {
  enum class Kind { text, seconds, on_off, log_level, choice };

  const char* name;
  Kind kind;
  /// Applies when the variable is unset or empty.
  std::string_view fallback;
  /// One sentence, as the manual prints it.
  std::string_view meaning;
  /// For a choice: the words that it may be, separated by blanks.
  std::string_view choices = "";

  /// Each reads the environment now, and throws an Error that names the setting if its value is bad.
  std::string text() const;
  Seconds seconds() const;
  bool is_on() const;
  /// In lower case.
  std::string choice() const;
};

namespace settings {

inline constexpr Setting timeout{"DPM_TIMEOUT", Setting::Kind::seconds, "600",
                                 "Seconds that a connect or spawn may take, unless its `timeout` key says otherwise."};
inline constexpr Setting link_timeout{"DPM_LINK_TIMEOUT", Setting::Kind::seconds, "8",
                                      "Seconds that another host may stay silent before its jobs count as dead."};
inline constexpr Setting interfaces{
    "DPM_INTERFACE", Setting::Kind::text, "",
    "Network interfaces, by name and separated by commas, on which other hosts reach this one. Unset, all are used."};
inline constexpr Setting transport{
    "DPM_TRANSPORT", Setting::Kind::choice, "auto",
    "`shm`, `socket`, `ucx` or `ofi` forces that [transport](#transports) wherever it can start.",
    "auto shm socket ucx ofi"};
inline constexpr Setting collectives{
    "DPM_COLLECTIVES", Setting::Kind::text, "",
    "Forces [algorithms](collectives.md#forcing-an-algorithm), as in `bcast=binomial,allreduce=ring`."};
inline constexpr Setting name_dir{"DPM_NAME_DIR", Setting::Kind::text, "",
                                  "The folder of published names. Unset, it is `.dpm/names` in the home folder."};
inline constexpr Setting host_file{
    "DPM_HOSTFILE", Setting::Kind::text, "",
    "A file of the hosts and slots that spawns may use. Unset, they are the batch system's or the launcher's, "
    "or else this host."};
inline constexpr Setting other_library{
    "DPM_OTHER_LIBRARY", Setting::Kind::text, "",
    "The libdpm.so for the other MPI, which the `personality` key needs. Unset, it is sought beside this one."};
inline constexpr Setting standby{
    "DPM_STANDBY", Setting::Kind::on_off, "0",
    "`1` keeps the next job like each spawned one started and parked, for a faster spawn."};
inline constexpr Setting ulfm{
    "DPM_ULFM", Setting::Kind::on_off, "0",
    "`1` gives a process's failure [ULFM's error classes](resilience.md#errors) in a job that is not resilient too."};
inline constexpr Setting log{"DPM_LOG", Setting::Kind::log_level, "off",
                             "`debug` traces each handshake on standard error, with times and ranks."};
inline constexpr Setting wrapper{
    "DPM_WRAPPER", Setting::Kind::text, "",
    "A command, such as `valgrind`, under which spawned ranks run. See [debugging](debugging.md)."};
inline constexpr Setting output{
    "DPM_OUTPUT", Setting::Kind::text, "",
    "A folder in which each spawned rank's output goes to files, as with the `dpm_output` key."};
inline constexpr Setting hold{"DPM_HOLD", Setting::Kind::on_off, "0",
                              "`1` holds spawned ranks at the end of `MPI_Init` until a debugger attaches."};
inline constexpr Setting debug_ranks{
    "DPM_DEBUG_RANKS", Setting::Kind::text, "all",
    "The ranks of each spawned job, such as `0,2-3`, that `DPM_WRAPPER` and `DPM_HOLD` apply to."};

/// Every setting, in the manual's order.
std::span<const Setting* const> all();

/// Throws an Error for the first setting whose value is bad.
void check_all();

}  // namespace settings
}  // namespace libdpm::rte
