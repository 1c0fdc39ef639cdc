#pragma once

// The subcommands, apart from their command lines. Each returns the program's exit status, or throws an Error.

#include <optional>
#include <string>
#include <vector>

#include "rte/keys/spawn_keys.hpp"

namespace libdpm::cli {

inline constexpr int usage_error = 2;
inline constexpr int cannot_run = 126;
inline constexpr int not_found = 127;

enum class Format { text, json };

/// Starts a job and waits for it and all of its descendants.
int run(const std::vector<rte::ProgramRequest>& programs, bool oversubscribe);
/// Replaces this process with the command, with libdpm loaded.
int exec(const std::vector<std::string>& command);
/// Prints the path of the libdpm.so that fits the command.
int which(const std::vector<std::string>& command);
int manage(const std::string& tree);

int show_jobs(Format format);
/// Each job is given by the start of its id. With no signal, it returns once they have gone.
int kill_jobs(const std::vector<std::string>& jobs, const std::string& signal);

int show_names(Format format);
int remove_names(const std::vector<std::string>& services);

int doctor(Format format);

}  // namespace libdpm::cli
