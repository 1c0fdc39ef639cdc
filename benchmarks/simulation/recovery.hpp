#pragma once

namespace simulation {

/// Revokes, agrees and shrinks among that many ranks that fail alone, and prints what each takes. Whether that is
/// within a multiple of log N. It throws if the survivors hang or disagree.
bool simulate_recovery(int ranks);

}  // namespace simulation
