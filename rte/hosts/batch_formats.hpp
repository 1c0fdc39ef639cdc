#pragma once

// How batch systems list a job's hosts. Each parser throws Error(Failure::spawn), with the line if there are lines.

#include "rte/hosts/hosts.hpp"

namespace libdpm::rte {

/// The names that "n[01-03,7],gpu" stands for, in Slurm and in Flux.
std::vector<Host> expand_host_ranges(std::string_view list);

/// Slurm's hosts, and their counts such as "4(x3),2".
std::vector<Host> parse_slurm_hosts(std::string_view names, std::string_view counts);

/// A line for each slot: PBS_NODEFILE of PBS and Torque, and LSF's LSB_DJOB_HOSTFILE.
std::vector<Host> parse_node_file(std::string_view text);

/// LSF's LSB_MCPU_HOSTS: "a 4 b 2".
std::vector<Host> parse_lsf_hosts(std::string_view text);

/// Grid BootstrapProtocol's PE_HOSTFILE: lines of a host, its slots, a queue and a binding.
std::vector<Host> parse_pe_hostfile(std::string_view text);

/// Flux's resource set R, version 1 (Flux RFC 20), with a slot for each core.
std::vector<Host> parse_flux_resources(std::string_view text);

}  // namespace libdpm::rte
