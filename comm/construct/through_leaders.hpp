#pragma once

#include "comm/coll/algorithms.hpp"

namespace libdpm::comm {

/// Combines the bytes that the ranks of both groups of an intercommunicator have in `data`, with a bitwise or. With no
/// bytes it is a barrier.
///
/// It goes up each group's tree, across between the leaders, and down again. That is twice the rounds of recursive
/// doubling, but over links that the ranks have already, so nobody has to look for an address.
Schedule or_through_leaders(Shape inter, const Buffer& data);

}  // namespace libdpm::comm
