#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rte/job/job_spec.hpp"

namespace libdpm::rte {

/// The value that a program's ranks will see: its own, else this process's, else empty.
std::string variable_for(const ProgramSpec& program, const char* name);

/// The absolute path of the first runnable file for the program's argv[0], in `first`, the program's folder, the
/// caller's folder and, for a bare name, PATH. Throws Error(Failure::spawn) if there is none.
std::string find_executable(const ProgramSpec& program, const std::vector<std::string>& first = {});

/// Throws Error(Failure::spawn) unless a program can run in that folder.
void check_folder(const std::string& folder);

}  // namespace libdpm::rte
