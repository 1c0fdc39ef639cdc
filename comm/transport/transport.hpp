#pragma once

// The interface that every transport stands behind. A transport moves packets, and judges nothing: whether a peer is
// alive, and what goes which way, is for its Connection.
//
// All of it needs the lock. A transport calls back only from poll() and drain().

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "comm/data/buffer.hpp"
#include "comm/transport/packet.hpp"
#include "rte/base/clock.hpp"
#include "rte/base/descriptor.hpp"

namespace libdpm::comm {

/// One transport's way to one peer.
class Endpoint {
 public:
  class Listener {
   public:
    /// The payload is valid until this returns.
    virtual void receive(Endpoint& from, const Header& header, ByteView payload) = 0;
    /// Where the payload of a packet that is still arriving will end up, or null. Putting it there saves a copy.
    virtual std::byte* destination_of(const Header& header) = 0;
    /// A send that was refused may succeed now.
    virtual void has_room() = 0;
    /// A get that was pending is complete.
    virtual void got(std::uint32_t id) = 0;
    /// The endpoint is of no more use. The reason is a clause.
    virtual void closed(Endpoint& endpoint, const std::string& reason) = 0;
    /// The peer sleeps, and only its link can wake it. This alone may also be called from a send.
    virtual void wake_peer() = 0;

   protected:
    ~Listener() = default;
  };

  struct Traits {
    /// A larger packet goes over the link.
    std::size_t largest_payload = 0;
    /// The pieces that a large payload is best sent in.
    std::size_t fragment_size = 0;
    /// Packets that it has taken may be lost although the peer lives.
    bool may_lose_packets = false;
  };

  /// Afterwards the transport calls nothing back, and touches no buffer that it was given.
  struct Close {
    void operator()(Endpoint* endpoint) const { endpoint->close(); }
  };

  /// Copies the packet out. False if there is no room now: then nothing has happened, and has_room() will follow.
  virtual bool send(const Header& header, const Buffer& payload) = 0;

  /// Receives what has already arrived.
  virtual void drain() = 0;

  const Traits traits;

 protected:
  explicit Endpoint(Traits own) : traits(own) {}
  ~Endpoint() = default;

 private:
  virtual void close() = 0;
};

/// The socket between two processes. It is there first and last, and carries anything.
class Link : public Endpoint {
 public:
  /// Before the next poll.
  virtual void listen(Listener& listener) = 0;

  /// As send(), but it keeps what there is no room for. Descriptors reach only a peer on this host, and may be lost.
  virtual void write(const Header& header, const Buffer& payload, std::vector<rte::Descriptor> descriptors) = 0;
  /// Those that came last.
  virtual std::vector<rte::Descriptor> take_descriptors() = 0;

  /// A packet is due, so the link is worth polling.
  virtual void expect_packet() = 0;
  /// Whether the kernel has been given all that was written.
  virtual bool is_flushed() const = 0;

 protected:
  using Endpoint::Endpoint;
  ~Link() = default;
};

/// What lets a peer read one buffer.
using RemoteKey = Bytes;

/// An endpoint of a transport that is faster than the link. It receives from its creation, and sends once connected.
class FastEndpoint : public Endpoint {
 public:
  struct Address {
    Bytes bytes;
    std::vector<rte::Descriptor> descriptors;
  };

  enum class Get { complete, pending, impossible };

  /// Each is called once, and throws an Error if the transport cannot start.
  virtual Address take_address() = 0;
  virtual void connect(Address peers) = 0;

  /// Lets the peer read a contiguous buffer until release(). The key is empty if fragments would be better.
  virtual RemoteKey expose(std::uint32_t id, const Buffer& buffer) = 0;
  virtual void release(std::uint32_t id) = 0;
  /// Fills a contiguous buffer from the start of one that the peer has exposed.
  virtual Get get(std::uint32_t id, ByteView key, const Buffer& into) = 0;

 protected:
  using Endpoint::Endpoint;
  ~FastEndpoint() = default;
};

using LinkPtr = std::unique_ptr<Link, Endpoint::Close>;
using FastEndpointPtr = std::unique_ptr<FastEndpoint, Endpoint::Close>;

/// What a process's endpoints of one faster kind share. It outlives them.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Throws an Error if it cannot.
  virtual FastEndpointPtr open(Endpoint::Listener& listener) = 0;

  /// Whether anything happened.
  virtual bool poll() = 0;
  /// Sees to it that the next event wakes the helper thread. False if there is still work for poll().
  virtual bool arm() = 0;
  /// What the helper waits on for that, or -1 if the links wake it. It stays open until the next arm().
  virtual int event_descriptor() const = 0;
  /// How soon the helper has to be back, if some work may raise no event.
  virtual std::optional<Seconds> longest_sleep() const { return std::nullopt; }
};

}  // namespace libdpm::comm
