// All that arrives on a socket between two processes: framing, link frames, and the mail inside them.

#include <cstdint>

#include "comm/connection/link_protocol.hpp"
#include "dpm/exchange.hpp"
#include "rte/base/codec.hpp"
#include "rte/net/framing.hpp"

using namespace libdpm;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const ByteView input = std::as_bytes(std::span(data, size));
  try {
    rte::FrameReader reader(rte::stranger_frame_limit);
    for (const ByteView part :
         {rte::wire_greeting().first(size % 2 * 4), input.first(size / 2), input.subspan(size / 2)}) {
      reader.feed(part);
      while (const std::optional<ByteView> frame = reader.next()) comm::link::decode(*frame);
    }
  } catch (const Error&) {
  }
  try {
    const auto mail = rte::decode<dpm::Mail>(input);
    if (const auto* offer = std::get_if<dpm::Offer>(&mail)) const Group members(offer->side.runs);
  } catch (const Error&) {
  }
  return 0;
}
