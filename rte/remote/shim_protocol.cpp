#include "rte/remote/shim_protocol.hpp"

#include <boost/algorithm/hex.hpp>

#include "rte/base/codec.hpp"

namespace libdpm::rte::shim {

std::string to_text(const Invitation& invitation) {
  return boost::algorithm::hex(std::string(text_of(encode(invitation))));
}

Invitation read_invitation(std::string_view text) {
  try {
    return decode<Invitation>(bytes_of(boost::algorithm::unhex(std::string(text))));
  } catch (const std::exception&) {
    fail(Failure::other, "{} is missing or malformed: only a process manager starts a shim", Invitation::variable);
  }
}

Bytes report_frame(const Report& report) { return encode(report); }
Bytes order_frame(const Order& order) { return encode(order); }
Report read_report(ByteView frame) { return decode<Report>(frame); }
Order read_order(ByteView frame) { return decode<Order>(frame); }

}  // namespace libdpm::rte::shim
