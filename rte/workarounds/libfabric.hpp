#pragma once

// Ways around the faults of libfabric's providers, as seen with libfabric 1.17. They are applied to every version.

namespace libdpm::rte::libfabric_workarounds {

/// A provider that finds no descriptor for a caller may poll for ever, or stay unusable. So these must be spare.
inline constexpr int descriptors_for_the_domain = 32, descriptors_for_a_peer = 8;

/// Without this setting, a library of the psm provider's catches the program's signals, on any hardware.
inline constexpr const char* leave_signals_alone = "IPATH_NO_BACKTRACE=1";

}  // namespace libdpm::rte::libfabric_workarounds
