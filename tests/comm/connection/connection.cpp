#include <doctest/doctest.h>

#include <list>

#include "support/fake_network.hpp"

using namespace libdpm;
using namespace libdpm::comm;

namespace {

Bytes content_of(int tag, std::size_t size) {
  Bytes bytes(size);
  for (std::size_t index = 0; index < size; ++index) bytes[index] = static_cast<std::byte>(tag * 31 + index);
  return bytes;
}

struct Transfer final : TransferDescriptor {
  Transfer(int tag, Bytes own) : bytes(std::move(own)) {
    buffer = Buffer(bytes.data(), bytes.size());
    header = {.tag = tag, .flags = Header::has_route, .route = {.source = tag / 3}};
  }
  void transferred(const Error* error) override {
    ++completions;
    if (error != nullptr) failure = error->what();
  }

  Bytes bytes;
  int completions = 0;
  std::optional<std::string> failure;
};

/// Two processes, each of which receives whatever the other sends.
struct Pair {
  explicit Pair(unsigned seed, bool is_lossy = false) : network(seed) {
    network.is_lossy = is_lossy;
    for (const int process : {0, 1}) side(process);
    network.delivered = [this](fake::Peer& at, const Header& header, ByteView payload) {
      is_route_right &= at.connection.route_in().source == header.tag / 3;
      Transfer& receive = received[at.self].emplace_back(header.tag, Bytes(Connection::message_size(header, payload)));
      if (header.flags & Header::rendezvous) {
        receive.completions += at.connection.fetch(header.sequence, payload, receive);
        return;
      }
      receive.buffer.unpack(0, payload);
      ++receive.completions;
      if (header.kind == PacketKind::synchronous_message) at.connection.answer(header.sequence);
    };
  }

  fake::Peer& side(int process) { return network.peer(process, 1 - process); }

  /// The next of a mixture: empty, short, long and synchronous.
  Transfer& send(int from) {
    const int tag = sent[from].size();
    Transfer& transfer = sent[from].emplace_back(tag, content_of(tag, std::array{0, 8, 100, 40, 101, 8, 700}[tag % 7]));
    if (tag % 5 == 4) transfer.header.kind = PacketKind::synchronous_message;
    transfer.completions += side(from).connection.send(transfer);
    return transfer;
  }

  /// Both send while events happen. `interfere` is called before each event, with its number. Gives how many there
  /// were.
  int converse(const std::function<void(int step)>& interfere) {
    constexpr std::size_t messages = 24;
    for (int step = 0;; ++step) {
      interfere(step);
      bool has_sent = false;
      for (const int process : {0, 1}) {
        if (sent[process].size() == messages || side(process).connection.state() == Connection::State::ended) continue;
        has_sent = true;
        if (step % 3 == 0) send(process);
      }
      if (!network.step() && !has_sent) return step;
    }
  }

  /// What has arrived is what was sent, once each and in order.
  bool is_prefix_right(int receiver) const {
    auto send = sent[1 - receiver].begin();
    return is_route_right && std::ranges::all_of(received[receiver], [&](const Transfer& receive) {
             const Transfer& original = *send++;
             return receive.header.tag == original.header.tag && receive.completions == 1 &&
                    (receive.failure || receive.bytes == original.bytes);
           });
  }

  void check_all_arrived() {
    const auto succeeded = [](const Transfer& transfer) { return transfer.completions == 1 && !transfer.failure; };
    for (const int process : {0, 1}) {
      REQUIRE(side(process).verdict.value_or("") == "");
      REQUIRE(received[process].size() == sent[1 - process].size());
      REQUIRE(is_prefix_right(process));
      REQUIRE(std::ranges::all_of(sent[process], succeeded));
      REQUIRE(std::ranges::all_of(received[process], succeeded));
    }
  }

  void check_it_closes() {
    side(0).connection.close_if_idle();
    side(1).connection.close_if_idle();
    network.settle();
    REQUIRE(network.links + network.endpoints() == 0);
    REQUIRE((side(0).connection.is_dormant() && side(1).connection.is_dormant()));
    REQUIRE((!side(0).verdict && !side(1).verdict));
  }

  std::list<Transfer> sent[2];
  std::list<Transfer> received[2];
  bool is_route_right = true;
  fake::Network network;
};

/// Runs one conversation for each of its steps, with the fault at that step.
void at_every_step(const std::function<void(Pair&)>& fault, const std::function<void(Pair&)>& check) {
  for (const unsigned seed : {0, 1, 2}) {
    const int steps = Pair(seed, true).converse([](int) {});
    for (int moment = 0; moment < steps; ++moment) {
      CAPTURE(seed);
      CAPTURE(moment);
      Pair pair(seed, true);
      pair.converse([&](int step) {
        if (step == moment) fault(pair);
      });
      check(pair);
    }
  }
}

}  // namespace

TEST_CASE("two that call each other at once keep one link, move to the faster transport, and leave nothing") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Pair pair(seed, seed % 2);
    pair.converse([](int) {});
    pair.check_all_arrived();
    REQUIRE(pair.network.links == 2);
    REQUIRE(pair.network.endpoints() == 2);
    const std::int64_t before = pair.network.fast_packets;
    pair.send(0);
    pair.network.settle();
    REQUIRE(pair.network.fast_packets > before);
    pair.check_it_closes();
  }
}

TEST_CASE("a faster transport that breaks at any step, and drops what it had, loses no message and no peer") {
  at_every_step([](Pair& pair) { pair.network.break_fast_transport(); },
                [](Pair& pair) {
                  pair.check_all_arrived();
                  pair.check_it_closes();
                });
}

TEST_CASE("a faster transport that cannot start at either end leaves the two on their link, and is tried again") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Pair pair(seed);
    pair.side(seed % 2).failing_endpoints = 1;
    pair.converse([](int) {});
    pair.check_all_arrived();
    REQUIRE(pair.network.endpoints() == 0);
    for (int message = 0; message < 1100; ++message) {
      pair.send(0);
      pair.network.settle();
    }
    pair.check_all_arrived();
    REQUIRE(pair.network.endpoints() == 2);
  }
}

TEST_CASE("a peer that is killed at any step is given up, and each transfer ends exactly once") {
  at_every_step([](Pair& pair) { pair.network.kill(1); },
                [](Pair& pair) {
                  REQUIRE(pair.side(0).verdict.has_value());
                  pair.side(0).connection.end({Failure::process_aborted, "dead"});
                  REQUIRE(pair.is_prefix_right(0));
                  for (const Transfer& transfer : pair.sent[0]) REQUIRE(transfer.completions == 1);
                  pair.network.settle();
                  REQUIRE(pair.network.links + pair.network.endpoints() == 0);
                  REQUIRE(pair.side(0).connection.is_dormant());
                });
}

TEST_CASE("either end may ask to close at any moment, while the other sends or asks too, and nothing is lost") {
  for (unsigned seed = 1; seed < 300; ++seed) {
    CAPTURE(seed);
    Pair pair(seed, seed % 2);
    std::minstd_rand dice(seed);
    for (int step = 0; step < 400; ++step) {
      if (dice() % 16 == 0) pair.send(dice() % 2);
      if (dice() % 3 == 0) pair.side(dice() % 2).connection.close_if_idle();
      pair.network.step();
    }
    pair.network.settle();
    pair.check_all_arrived();
    pair.check_it_closes();
  }
}

TEST_CASE("a link stays open for as long as one end uses it") {
  Pair pair(0);
  pair.side(0).is_used = true;
  pair.side(0).connection.reconsider();
  pair.network.settle();
  CHECK(pair.side(1).connection.close_if_idle());
  pair.network.settle();
  CHECK((pair.side(0).connection.is_open() && pair.side(1).connection.is_open()));
  pair.side(0).is_used = false;
  pair.check_it_closes();
}

TEST_CASE("a process without descriptors fails its own send, gives nobody up, and sends once it has some") {
  Pair pair(0);
  pair.side(0).shortages = 1;
  const Transfer& first = pair.send(0);
  pair.network.settle();
  CHECK(first.failure.value_or("") == "out of file descriptors");
  pair.sent[0].clear();
  pair.send(0);
  pair.network.settle();
  pair.check_all_arrived();
}

TEST_CASE("a send that has not left can be withdrawn without the peer") {
  Pair pair(0);
  Transfer& transfer = pair.send(0);
  pair.side(0).connection.withdraw(transfer);
  CHECK((transfer.completions == 1 && transfer.was_withdrawn));
  pair.network.settle();
  CHECK(pair.received[1].empty());
}

namespace {

/// Process 0 sends short messages, and process 1 keeps them unmatched.
struct Flood {
  static constexpr std::size_t budget = 64 << 10, size = 90;

  struct Kept final : FlowControl::Deferred {
    Kept(Connection& own, const Header& sent, ByteView bytes)
        : connection(own), header(sent), payload(bytes.begin(), bytes.end()) {}
    void spool() override {
      connection.flow_control().hold(size);
      connection.fetch(header.sequence, payload, spooled);
    }

    Connection& connection;
    Header header;
    Bytes payload;
    Transfer spooled{0, Bytes(size)};
  };

  explicit Flood(int count) {
    network.budget_size = budget;
    network.delivered = [this](fake::Peer& at, const Header& header, ByteView payload) {
      Kept& message = kept.emplace_back(at.connection, header, payload);
      at.connection.flow_control().hold(message_overhead + payload.size());
      if (header.flags & Header::deferred) at.connection.flow_control().defer(message);
    };
    for (int tag = 0; tag < count; ++tag) {
      Transfer& transfer = sent.emplace_back(tag, Bytes(size));
      transfer.completions += network.peer(0, 1).connection.send(transfer);
    }
    network.settle();
  }

  std::size_t complete_sends() const { return std::ranges::count(sent, 1, &Transfer::completions); }

  void stall(Seconds time, bool is_waiting) {
    for (constexpr Seconds interval(0.05); time > Seconds(); time -= interval) {
      network.budget(1).review(interval, is_waiting);
      network.settle();
    }
  }

  std::list<Transfer> sent;
  fake::Network network;
  std::list<Kept> kept;
};

}  // namespace

TEST_CASE("a receiver over its budget takes envelopes, so that a later tag can match, and then nothing") {
  Flood flood(30000);
  CHECK(flood.complete_sends() < Flood::budget / Flood::size);
  CHECK(flood.kept.size() > 20000);
  CHECK(flood.kept.size() < flood.sent.size());
  CHECK(flood.network.budget(1).held() <
        Flood::budget + ReceiveBudget::overdraft + 2 * flood.network.terms.credit_window);
}

TEST_CASE("a receiver that computes holds its sender back, and one that waits in MPI lets it finish") {
  Flood flood(2000);
  const std::size_t before = flood.complete_sends();
  flood.stall(Seconds(9), false);
  flood.stall(Seconds(0.2), true);
  CHECK(flood.complete_sends() == before);
  flood.stall(Seconds(0.2), true);
  CHECK(flood.complete_sends() == flood.sent.size());
  CHECK(!flood.network.budget(1).is_throttling());
}

TEST_CASE("a receiver that waits outside MPI lets its sender finish too, slowly") {
  Flood flood(2000);
  flood.stall(Seconds(15), false);
  CHECK(flood.complete_sends() == flood.sent.size());
}
