#pragma once

#include <span>
#include <string>
#include <vector>

#include "rte/job/job_spec.hpp"

namespace libdpm::rte {

/// What a command line of an MPI's own mpiexec says about hosts, for all of its programs.
struct MpiexecLine {
  std::vector<std::string> host_files;
  std::vector<std::string> host_lists;
  /// Files with further options, a program to a line.
  std::vector<std::string> program_files;
  /// The variables that do what some options do.
  Info variables;
  bool has_working_folder = false;
};

/// Adds what the words after mpiexec's name say. A program's own arguments are never taken for options. An unknown
/// option is taken to have no value, so that one that has hides the options after it.
void parse_mpiexec_line(std::span<const std::string> words, MpiFamily mpi, MpiexecLine& line);

}  // namespace libdpm::rte
