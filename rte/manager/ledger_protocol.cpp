#include "rte/manager/ledger_protocol.hpp"

#include "rte/base/codec.hpp"

namespace libdpm::rte::ledger {

Bytes to_frame(const Message& message) { return encode(message); }
Message read_message(ByteView frame) { return decode<Message>(frame); }

}  // namespace libdpm::rte::ledger
