#include "comm/transport/shm_ring.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <random>

#include "comm/transport/shm_doorbell.hpp"

using namespace libdpm;
using namespace libdpm::comm::shm;

namespace {

struct OneRing {
  bool write(const Bytes& record) {
    return writer.write(record.size(), [&](std::byte* out) { std::memcpy(out, record.data(), record.size()); });
  }

  std::unique_ptr<RingMemory> memory = std::make_unique<RingMemory>();
  RingWriter writer{*memory};
  RingReader reader{*memory};
};

}  // namespace

TEST_CASE_FIXTURE(OneRing, "records of any length come out as they went in, and a refused writer is always told") {
  std::minstd_rand dice(1);
  std::deque<Bytes> inside;
  for (int round = 0; round < 300; ++round) {
    for (bool has_room = true; has_room;) {
      const Bytes record(1 + dice() % (dice() % 4 == 0 ? RingCursor::longest_record : 200), std::byte(dice()));
      if ((has_room = write(record))) inside.push_back(record);
    }
    REQUIRE(!writer.has_awaited_room());
    for (bool is_told = false; !is_told; inside.pop_front()) {
      REQUIRE(reader.has_record());
      const ByteView record = reader.peek();
      REQUIRE(std::ranges::equal(record, inside.front()));
      is_told = reader.consume(record);
    }
    REQUIRE(writer.has_awaited_room());
    writer.stop_waiting();
  }
}

TEST_CASE_FIXTURE(OneRing, "an old payload that looks like the next stamp is not taken for a record") {
  constexpr std::uint64_t long_records = 4, next_stamp = (long_records + 2) << 16 | 8;
  Bytes lookalikes(RingMemory::capacity / long_records - sizeof next_stamp);
  for (std::size_t at = 0; at < lookalikes.size(); at += sizeof next_stamp) {
    std::memcpy(&lookalikes[at], &next_stamp, sizeof next_stamp);
  }
  for (std::uint64_t record = 0; record <= long_records; ++record) {
    REQUIRE(write(record < long_records ? lookalikes : Bytes(8)));
    reader.consume(reader.peek());
    CHECK(!reader.has_record());
  }
}

TEST_CASE_FIXTURE(OneRing, "a record whose writer dies while filling it is never seen") {
  CHECK_THROWS(writer.write(100, [](std::byte* out) {
    std::memset(out, 0xff, 50);
    throw std::exception();
  }));
  CHECK(!reader.has_record());
}

TEST_CASE("a doorbell names the senders that have rung, and each wakes a sleeping receiver once") {
  const auto doorbell = std::make_unique<Doorbell>();
  doorbell->set_armed(true);
  const std::vector<std::size_t> senders{0, 64, 4097, Doorbell::slots - 1};
  for (const std::size_t slot : senders) CHECK((doorbell->ring(slot) && !doorbell->ring(slot)));
  std::vector<std::size_t> rung;
  doorbell->answer([&](std::size_t slot) { rung.push_back(slot); });
  CHECK(std::ranges::is_permutation(rung, senders));
  CHECK(!doorbell->has_rung());
  doorbell->clear(64);
  doorbell->set_armed(false);
  CHECK((!doorbell->ring(64) && doorbell->has_rung()));
}
