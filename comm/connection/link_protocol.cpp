#include "comm/connection/link_protocol.hpp"

#include "rte/base/codec.hpp"

namespace libdpm::comm::link {

Bytes encode(const Frame& frame) { return rte::encode(frame); }

Frame decode(ByteView bytes) { return rte::decode<Frame>(bytes); }

}  // namespace libdpm::comm::link
