#include "rte/client/manager_protocol.hpp"

#include "rte/base/codec.hpp"

namespace libdpm::rte {

Bytes to_frame(const ManagerRequest& request) { return encode(request); }
Bytes to_frame(const ManagerNotice& notice) { return encode(notice); }
ManagerRequest read_request(ByteView frame) { return decode<ManagerRequest>(frame); }
ManagerNotice read_notice(ByteView frame) { return decode<ManagerNotice>(frame); }

}  // namespace libdpm::rte
