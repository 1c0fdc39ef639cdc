#pragma once

// Descriptors that travel with the bytes of a Unix socket, a batch at a time. Neither call blocks.

#include <list>
#include <vector>

#include "rte/base/bytes.hpp"
#include "rte/base/descriptor.hpp"

namespace libdpm::rte {

using Attachments = std::list<std::vector<Descriptor>>;

inline constexpr std::size_t attachment_limit = 4;

/// As send(). The first batch goes with the bytes, and leaves the list.
ssize_t send_with_attachment(int socket, ByteView bytes, Attachments& waiting);

/// As recv(). A batch that came with the bytes joins the list.
ssize_t receive_with_attachment(int socket, std::span<std::byte> bytes, Attachments& arrived);

}  // namespace libdpm::rte
