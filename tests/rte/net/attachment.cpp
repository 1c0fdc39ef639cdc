#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "rte/net/channel.hpp"

using namespace libdpm;
using namespace libdpm::rte;

TEST_CASE("descriptors stay with their frames when the socket is backed up") {
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  Loop loop;
  Timer deadline(loop);
  deadline.start(Seconds(30), [&] { loop.stop(); });
  std::vector<std::size_t> counts;
  const auto ignore = [](const auto&) {};
  Channel sender(loop, Descriptor(ends[0]), ignore, ignore);
  Channel receiver(loop, Descriptor(ends[1]), ignore, ignore);
  receiver.trust();
  receiver.accept_attachments();
  receiver.redirect(
      [&](ByteView) {
        counts.push_back(receiver.take_attachment().size());
        if (counts.size() == 3) loop.stop();
      },
      ignore);

  for (const std::size_t count : {1, 3, 2}) {
    std::vector<Descriptor> batch(count);
    for (Descriptor& descriptor : batch) descriptor = Descriptor(open("/dev/null", O_RDONLY));
    sender.attach(std::move(batch));
    sender.send(Bytes(count == 1 ? 1 << 20 : 1));
  }
  loop.run();
  CHECK(counts == std::vector<std::size_t>{1, 3, 2});
}
