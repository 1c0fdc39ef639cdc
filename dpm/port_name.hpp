#pragma once

#include <string>
#include <string_view>

#include "comm/transport/business_card.hpp"

namespace libdpm::dpm {

/// MPICH's MPI_MAX_PORT_NAME, less the terminator. Open MPI allows more.
inline constexpr std::size_t longest_port_name = 255;

/// A port's name is its owner's business card, with the port's secret in place of the owner's:
///
///     dpm1/JOB/RANK/HOST/SOCKET/TCP-PORT/IP,IP/SECRET
///
/// The 1 is the format's version. No shell gives any of its characters a meaning.
std::string port_name_of(const comm::BusinessCard& port);
/// Up to the last slash. It is the same for all ports of a process.
std::string port_name_without_secret(const comm::BusinessCard& port);

/// Blanks and line ends around the name are ignored. Throws Error(Failure::port), which never quotes a secret.
comm::BusinessCard parse_port_name(std::string_view name);

}  // namespace libdpm::dpm
