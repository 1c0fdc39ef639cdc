#pragma once

// The step that makes a constructor succeed on all surviving ranks or on none, whoever dies when.
//
// A vote is one reduction, and a rank returns as soon as it has the result. Behind its back, the helpers then hold a
// barrier, which shows that all have the result. Only if a failure cuts either short do they run the Termination.

#include "comm/construct/termination.hpp"
#include "comm/run/collective.hpp"
#include "comm/run/task.hpp"

namespace libdpm::comm {

/// Collective over `voters`, who are members of the scope's context. No other vote has had the scope's traffic class
/// and tag. It fails when a voter does, on any traffic class, and even if other voters never call.
Task<Terms> vote(const Group& voters, Scope scope, Terms own);

/// Before this process has a communicator with another job. Its helper then answers for votes that it never enters.
void answer_questions_on_votes(ProgressEngine& engine);

/// Whether no survivor depends on this process for a verdict.
bool are_all_votes_over(ProgressEngine& engine);

}  // namespace libdpm::comm
