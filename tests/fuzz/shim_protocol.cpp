#include "rte/remote/shim_protocol.hpp"

#include <cstdint>

#include "rte/base/error.hpp"
#include "rte/manager/ledger_protocol.hpp"
#include "rte/remote/agent_protocol.hpp"

using namespace libdpm;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const ByteView frame = std::as_bytes(std::span(data + 1, size - 1));
  try {
    if (data[0] % 6 == 0) rte::shim::read_report(frame);
    if (data[0] % 6 == 1) rte::shim::read_order(frame);
    if (data[0] % 6 == 2) rte::shim::read_invitation(text_of(frame));
    if (data[0] % 6 == 3) rte::agent::read_report(frame);
    if (data[0] % 6 == 4) rte::agent::read_order(frame);
    if (data[0] % 6 == 5) rte::ledger::read_message(frame);
  } catch (const Error&) {
  }
  return 0;
}
