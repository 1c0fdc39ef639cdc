#pragma once

// Memory that is set aside for when there is no other. A thread that makes progress has no call to fail, and must not
// stop halfway through a packet. So it draws on this reserve, and senders are held back until that is restored.

#include <cstddef>

namespace libdpm::rte {

/// Sets it aside, unless it is. False if there is no memory for it.
bool restore_memory_reserve();

/// Whether it has been drawn on, and not restored since.
bool is_short_of_memory();

/// For a thread that never has a call to fail.
void claim_memory_reserve();
bool has_claim_on_memory_reserve();

/// For an allocation of that size that has failed. Whether trying again may help.
bool draw_on_memory_reserve(std::size_t size);

}  // namespace libdpm::rte
