#include "rte/base/codec.hpp"

#include "rte/job/job_status.hpp"
#include "support/errors.hpp"

using namespace libdpm;

TEST_CASE("a control message survives the trip, and no part of one is taken for the whole") {
  rte::JobStatus status{.started = true, .id = JobId{7}, .counts = {2, 3}, .ranks = {{"node", 12, true, true, 9}}};
  status.failure = Error(Failure::spawn, "it broke");
  const Bytes bytes = rte::encode(status);

  const auto copy = rte::decode<rte::JobStatus>(bytes);
  CHECK(copy.id == status.id);
  CHECK(copy.counts == status.counts);
  CHECK(copy.ranks.at(0).wait_status == 9);
  CHECK(std::string(copy.failure->what()) == "it broke");
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    check_fails(Failure::other, "malformed", [&] { rte::decode<rte::JobStatus>(ByteView(bytes).first(size)); });
  }
}

TEST_CASE("a length that the message cannot hold is refused before memory is taken") {
  const Bytes bytes = rte::encode(std::uint64_t{1} << 60);
  check_fails(Failure::other, "cut short", [&] { rte::decode<Bytes>(bytes); });
}
