#include "rte/net/framing.hpp"

#include <algorithm>

#include "support/errors.hpp"

using namespace libdpm;
using namespace libdpm::rte;

TEST_CASE("frames come out whole however the stream is cut") {
  const std::vector<Bytes> frames{Bytes(3, std::byte{1}), Bytes(), Bytes(300, std::byte{2})};
  Bytes stream(wire_greeting().begin(), wire_greeting().end());
  for (const Bytes& frame : frames) std::ranges::copy(wrap_frame(frame), std::back_inserter(stream));
  for (const std::size_t piece : {1, 5, 1000}) {
    FrameReader reader(stranger_frame_limit);
    std::vector<Bytes> received;
    for (std::size_t offset = 0; offset < stream.size(); offset += piece) {
      reader.feed(ByteView(stream).subspan(offset, std::min(piece, stream.size() - offset)));
      while (const auto frame = reader.next()) received.emplace_back(frame->begin(), frame->end());
    }
    CHECK(received == frames);
  }
}

TEST_CASE("a frame over the limit is refused from its length alone") {
  FrameReader reader(stranger_frame_limit);
  reader.feed(wire_greeting());
  reader.feed(ByteView(wrap_frame(Bytes(stranger_frame_limit + 1))).first(4));
  check_fails(Failure::other, "4096", [&] { reader.next(); });
}
