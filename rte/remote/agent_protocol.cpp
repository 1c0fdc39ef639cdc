#include "rte/remote/agent_protocol.hpp"

#include "rte/base/codec.hpp"

namespace libdpm::rte::agent {

Bytes report_frame(const Report& report) { return encode(report); }
Bytes order_frame(const Order& order) { return encode(order); }
Report read_report(ByteView frame) { return decode<Report>(frame); }
Order read_order(ByteView frame) { return decode<Order>(frame); }

}  // namespace libdpm::rte::agent
