#pragma once

// Real Connections on transports that exist only as a queue of events, which can be delayed, dropped and cut off.

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <random>

#include "comm/connection/connection.hpp"

namespace libdpm::comm::fake {

class Network;

/// One process's side of a pair.
class Peer final : public Connection::Owner {
 public:
  Peer(Network& network, int own, int peer);

  const int self;
  const int other;
  Connection connection;
  bool is_used = false;
  /// How many of the next dials find no descriptor, and how many of the next endpoints fail to open.
  int shortages = 0;
  int failing_endpoints = 0;
  /// Why the peer was given up.
  std::optional<std::string> verdict;

 private:
  bool wants_link() const override { return is_used; }
  bool is_in_use() const override { return is_used; }
  void dial() override;
  bool give_up_call(const std::string& reason) override { return (verdict = reason).has_value(); }
  link::Welcome welcome() const override { return {}; }
  Connection::Terms terms() const override;
  void linked() override {}
  void may_be_idle() override {}
  void lost(const std::string& reason) override { verdict = reason; }
  FastEndpointPtr open_endpoint(rte::TransportKind, Endpoint::Listener& listener) override;
  void throttled() override {}
  void trace(std::string_view) const override {}
  void deliver(const Header& header, ByteView payload) override;
  void take_frame(const link::Frame&) override {}

  Network& network_;
};

class Network {
 public:
  /// With the seed 0, events happen in the order in which they were caused. Any other delays them at random.
  explicit Network(unsigned seed = 0) : dice_(seed), is_shuffled_(seed != 0) {}
  ~Network() { peers_.clear(); }

  Connection::Terms terms{.eager_limit = 100, .credit_window = 2000, .transport = rte::TransportKind::shm};
  std::size_t budget_size = ReceiveBudget::usual_size;
  /// The faster transport reorders packets, and may lose them.
  bool is_lossy = false;
  std::function<void(Peer& at, const Header& header, ByteView payload)> delivered;

  /// Sockets that are open at either end, faster endpoints, and all packets and frames so far.
  int links = 0;
  int endpoints() const { return fast_.size(); }
  std::int64_t packets = 0;
  std::int64_t fast_packets = 0;
  /// The length of the chain of events that has led to the present one.
  int round = 0;

  Peer& peer(int self, int other) { return peers_.try_emplace({self, other}, *this, self, other).first->second; }
  std::map<std::pair<int, int>, Peer>& peers() { return peers_; }
  ReceiveBudget& budget(int process) { return budgets_.try_emplace(process, budget_size).first->second; }

  /// False if no event is left.
  bool step() {
    if (events_.empty()) return false;
    auto event = events_.begin() + (is_shuffled_ ? dice_() % events_.size() : 0);
    if (event->stream != nullptr) event = std::ranges::find(events_, event->stream, &Event::stream);
    const Event due = std::move(*event);
    events_.erase(event);
    round = due.round;
    due.happen();
    return true;
  }

  void settle() {
    while (step()) continue;
  }

  /// Each faster endpoint that is open drops all that it is given or has under way, and says so sooner or later.
  void break_fast_transport() {
    for (const auto& [id, endpoint] : fast_) {
      endpoint->is_broken = true;
      later(nullptr, [this, id = id] {
        if (const auto open = fast_.find(id); open != fast_.end())
          open->second->listener.closed(*open->second, "broken");
      });
    }
  }

  /// The process vanishes without a word. Its own transfers end, so that their owners can go.
  void kill(int process) {
    dead_.push_back(process);
    for (auto& [pair, side] : peers_) {
      if (pair.first == process) side.connection.end({Failure::other, "killed"});
    }
  }

 private:
  friend class Peer;

  /// How many packets an endpoint has under way before it refuses more.
  static constexpr int room = 3;

  struct Event {
    /// Events of one stream keep their order.
    const void* stream;
    int round;
    std::function<void()> happen;
  };

  struct Packet {
    Packet(const Header& sent, const Buffer& buffer) : header(sent), payload(buffer.size()) { buffer.pack(0, payload); }
    Header header;
    Bytes payload;
  };

  class FakeLink final : public Link {
   public:
    /// Each end is null once it is closed.
    using Ends = std::array<FakeLink*, 2>;

    FakeLink(Network& network, std::shared_ptr<Ends> ends, int side)
        : Link({.largest_payload = 1 << 20, .fragment_size = 150}),
          network_(network),
          ends_(std::move(ends)),
          side_(side) {
      (*ends_)[side] = this;
    }

    void listen(Listener& listener) override { listener_ = &listener; }
    std::vector<rte::Descriptor> take_descriptors() override { return {}; }
    void expect_packet() override {}
    bool is_flushed() const override { return true; }
    void drain() override {}

    bool send(const Header& header, const Buffer& payload) override {
      if (under_way_ >= room) return false;
      write(header, payload, {});
      return true;
    }

    void write(const Header& header, const Buffer& payload, std::vector<rte::Descriptor>) override {
      ++under_way_;
      ++network_.packets;
      network_.later(&(*ends_)[side_], [ends = ends_, side = side_, packet = Packet(header, payload)] {
        if (FakeLink* other = (*ends)[1 - side]) other->listener_->receive(*other, packet.header, packet.payload);
        if (FakeLink* own = (*ends)[side]; own != nullptr && own->under_way_-- == room) own->listener_->has_room();
      });
    }

   private:
    void close() override {
      (*ends_)[side_] = nullptr;
      --network_.links;
      network_.later(&(*ends_)[side_], [ends = ends_, side = side_] {
        if (FakeLink* other = (*ends)[1 - side]) other->listener_->closed(*other, "the connection was closed");
      });
      delete this;
    }

    Network& network_;
    std::shared_ptr<Ends> ends_;
    int side_;
    Listener* listener_ = nullptr;
    int under_way_ = 0;
  };

  class FakeFast final : public FastEndpoint {
   public:
    FakeFast(Network& network, Listener& own_listener)
        : FastEndpoint({.largest_payload = 200, .fragment_size = 120, .may_lose_packets = network.is_lossy}),
          listener(own_listener),
          network_(network),
          id_(++network.last_id_) {
      network.fast_[id_] = this;
    }

    Address take_address() override {
      Bytes bytes(sizeof id_);
      std::memcpy(bytes.data(), &id_, sizeof id_);
      return {bytes};
    }
    void connect(Address peers) override { std::memcpy(&peer_, peers.bytes.data(), sizeof peer_); }
    void drain() override {}

    bool send(const Header& header, const Buffer& payload) override {
      if (under_way_ >= room) return false;
      ++under_way_;
      ++network_.packets;
      ++network_.fast_packets;
      const auto arrive = [&network = network_, id = id_, peer = peer_, packet = Packet(header, payload)] {
        if (FakeFast* other = network.working(peer)) other->listener.receive(*other, packet.header, packet.payload);
        if (FakeFast* own = network.working(id); own != nullptr && own->under_way_-- == room) own->listener.has_room();
      };
      network_.later(traits.may_lose_packets ? nullptr : this, arrive);
      return true;
    }

    RemoteKey expose(std::uint32_t id, const Buffer& buffer) override {
      // Every other payload has to come in fragments.
      if (id % 2 == 0) return {};
      exposed_[id] = buffer;
      return RemoteKey(1);
    }
    void release(std::uint32_t id) override { exposed_.erase(id); }

    Get get(std::uint32_t id, ByteView, const Buffer& into) override {
      if (peer_ == 0) return Get::impossible;
      network_.later(nullptr, [&network = network_, own_id = id_, peer = peer_, id, into] {
        FakeFast *own = network.working(own_id), *other = network.working(peer);
        if (own == nullptr) return;
        if (other == nullptr) return own->listener.closed(*own, "the peer's endpoint is gone");
        into.copy_from(other->exposed_.at(id));
        own->listener.got(id);
      });
      return Get::pending;
    }

    Listener& listener;
    bool is_broken = false;

   private:
    void close() override {
      network_.fast_.erase(id_);
      delete this;
    }

    Network& network_;
    const int id_;
    int peer_ = 0;
    int under_way_ = 0;
    std::map<std::uint32_t, Buffer> exposed_;
  };

  void later(const void* stream, std::function<void()> happen) {
    events_.push_back({stream, round + 1, std::move(happen)});
  }
  bool is_dead(int process) const { return std::ranges::count(dead_, process) > 0; }

  FakeFast* working(int id) const {
    const auto open = fast_.find(id);
    return open == fast_.end() || open->second->is_broken ? nullptr : open->second;
  }

  void connect(Peer& caller) {
    if (caller.shortages > 0 && caller.shortages-- > 0) {
      caller.connection.dial_postponed({Failure::other, "out of file descriptors"});
      return later(nullptr, [&caller] { caller.connection.reconsider(); });
    }
    if (is_dead(caller.other) || !caller.connection.needs_call()) return caller.connection.dial_failed("refused");
    const auto ends = std::make_shared<FakeLink::Ends>();
    ++links;
    caller.connection.dialled(LinkPtr(new FakeLink(*this, ends, 0)));
    // The Hello comes before anything else from the caller's end.
    later(&(*ends)[0], [this, &caller, ends] {
      ++links;
      LinkPtr answering(new FakeLink(*this, ends, 1));
      if (!is_dead(caller.other)) peer(caller.other, caller.self).connection.accepted(std::move(answering));
    });
  }

  std::minstd_rand dice_;
  bool is_shuffled_;
  std::deque<Event> events_;
  std::map<int, FakeFast*> fast_;
  int last_id_ = 0;
  std::vector<int> dead_;
  std::map<int, ReceiveBudget> budgets_;
  std::map<std::pair<int, int>, Peer> peers_;
};

inline Peer::Peer(Network& network, int own, int peer)
    : self(own), other(peer), connection(*this, network.budget(own), own < peer), network_(network) {}

inline void Peer::dial() {
  network_.later(nullptr, [this] { network_.connect(*this); });
}

inline Connection::Terms Peer::terms() const { return network_.terms; }

inline FastEndpointPtr Peer::open_endpoint(rte::TransportKind, Endpoint::Listener& listener) {
  if (failing_endpoints > 0 && failing_endpoints-- > 0) fail(Failure::other, "it cannot start");
  return FastEndpointPtr(new Network::FakeFast(network_, listener));
}

inline void Peer::deliver(const Header& header, ByteView payload) { network_.delivered(*this, header, payload); }

}  // namespace libdpm::comm::fake
