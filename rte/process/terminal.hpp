#pragma once

// C, Fortran and Python write a line at a time only to a terminal. So where a rank's output has to be relayed to the
// parent's terminal, the rank gets a pseudoterminal in place of a pipe.

#include "rte/process/process.hpp"

namespace libdpm::rte {

/// Set for a rank on another host whose standard output ends up at a terminal.
inline constexpr const char* terminal_variable = "DPM_BIRTH_TERMINAL";

/// A pseudoterminal that passes bytes unchanged, or a pipe if the system has none left. At its end, a read fails with
/// EIO.
Pipe open_pseudoterminal();

/// One or the other, as terminal_variable says. Takes that variable out.
Pipe open_output_for(Environment& environment);

}  // namespace libdpm::rte
