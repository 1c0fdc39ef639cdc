#include "rte/client/manager_protocol.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace libdpm::rte;
  const auto frame = std::as_bytes(std::span(data, size));
  try {
    size % 2 == 0 ? to_frame(read_request(frame)) : to_frame(read_notice(frame));
  } catch (const libdpm::Error&) {
    // The connection would close here.
  }
  return 0;
}
