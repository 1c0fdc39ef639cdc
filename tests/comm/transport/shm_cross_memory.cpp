#include "comm/transport/shm_cross_memory.hpp"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "comm/transport/shm_segment.hpp"
#include "rte/base/clock.hpp"

using namespace libdpm;
using namespace libdpm::comm::shm;
using Read = CrossMemory::Read;

namespace {

/// Both ends in one process, each with its own mapping of the receiver's request.
struct TwoEnds {
  TwoEnds() {
    std::ranges::generate(payload, [dice = std::minstd_rand(1)]() mutable { return std::byte(1 + dice() % 255); });
    receiver.connect(sender.key(), unused);
    sender.connect(receiver.key(), *senders_view);
    REQUIRE(receiver.read(payload.data(), {}) == Read::complete);
  }

  void post() {
    REQUIRE(receiver.is_worth_sharing(buffer.size()));
    receiver.post_half(payload.data(), buffer);
  }

  Read read() { return receiver.read_with_sender(payload.data(), buffer); }
  std::size_t arrived() const { return buffer.size() - std::ranges::count(buffer, std::byte()); }

  /// The sender stalls just before its copy.
  CopyRequest::Part stall() {
    post();
    const std::optional<CopyRequest::Part> part = senders_view->claim();
    REQUIRE(read() == Read::pending);
    return part.value();
  }

  /// Whether the sender copies that part, if it believes it to be of that age.
  bool copies(CopyRequest::Part part, Clock::duration age) {
    part.posted_at = (Clock::now() - age).time_since_epoch().count();
    const std::size_t before = arrived();
    senders_view->post(part);
    REQUIRE(sender.serve_request());
    CHECK((senders_view->state() == CopyRequest::State::done) == (arrived() > before));
    return arrived() > before;
  }

  rte::Descriptor segment = create_segment(sizeof(CopyRequest));
  Mapped<CopyRequest> request = map_as<CopyRequest>(segment);
  Mapped<CopyRequest> senders_view = map_as<CopyRequest>(segment);
  CopyRequest unused{};
  CrossMemory receiver{*request};
  CrossMemory sender{unused};
  Bytes payload = Bytes(100001);
  Bytes buffer = Bytes(payload.size());
};

}  // namespace

TEST_CASE_FIXTURE(TwoEnds, "a sender that polls answers the request, and the receiver reads what is left") {
  post();
  REQUIRE(sender.has_request());
  REQUIRE(sender.serve_request());
  // A sender that has been kept off its core for long refuses.
  CHECK(arrived() == (request->state() == CopyRequest::State::done ? payload.size() / 2 : 0));
  CHECK(read() == Read::complete);
  CHECK(buffer == payload);
  CHECK(receiver.is_worth_sharing(buffer.size()));
}

TEST_CASE_FIXTURE(TwoEnds, "a receiver does without a sender that is busy, and then does not ask for a while") {
  post();
  CHECK(read() == Read::complete);
  CHECK(buffer == payload);
  CHECK(!sender.serve_request());
  CHECK(!receiver.is_worth_sharing(1 << 20));
  CHECK(receiver.is_worth_sharing(1 << 20));
}

TEST_CASE_FIXTURE(TwoEnds, "a read waits for a sender that has claimed its half, and makes up for one that refuses") {
  stall();
  CHECK(!receiver.has_answer());
  CHECK(!receiver.is_worth_sharing(buffer.size()));
  senders_view->answer(false);
  REQUIRE(receiver.has_answer());
  CHECK(receiver.take_answer() == Read::complete);
  CHECK(buffer == payload);
}

TEST_CASE_FIXTURE(TwoEnds, "a sender that has been given up writes nothing when it runs again") {
  const CopyRequest::Part part = stall();
  CHECK(!receiver.stop_sender());
  CHECK(!copies(part, {}));
  CHECK(!sender.has_request());
}

TEST_CASE_FIXTURE(TwoEnds, "a sender that has died after its claim is not waited for") {
  stall();
  CrossMemory::Key key = sender.key();
  const pid_t child = fork();
  if (child == 0) _exit(0);
  key.process = waitpid(child, nullptr, 0);
  REQUIRE(key.process > 0);
  receiver.connect(key, unused);
  CHECK(receiver.stop_sender());
}

TEST_CASE_FIXTURE(TwoEnds, "a sender refuses an old request, whose receiver may be gone") {
  CHECK(!copies(stall(), std::chrono::seconds(1)));
}

TEST_CASE_FIXTURE(TwoEnds, "a sender writes into no process that lacks the receiver's cookie") {
  CrossMemory::Key key = receiver.key();
  ++key.cookie;
  sender.connect(key, *senders_view);
  post();
  CHECK(!sender.serve_request());
  CHECK(arrived() == 0);
}
