#pragma once

#include <boost/container/small_vector.hpp>

#include <memory>
#include <new>

#include "comm/engine/operation.hpp"

namespace libdpm::comm {

class ProgressEngine;

/// A message that arrived before its receive. It counts against its sender's credit, and dropping it lets that sender
/// go on. All of it needs the lock.
class Message final : public Queued, private FlowControl::Deferred {
 public:
  Message(Peer& sender, const Header& header, const Envelope& addressed, ByteView payload);
  ~Message();

  /// Its memory comes from the sender's engine, and goes back there.
  static void* operator new(std::size_t, ProgressEngine& engine);
  static void operator delete(void* block, ProgressEngine& engine);
  static void operator delete(Message* message, std::destroying_delete_t);

  std::size_t size() const { return size_; }
  Peer& sender() const { return *sender_; }
  std::uint32_t sequence() const { return sequence_; }
  /// Whether its sender can still take it back.
  bool is_unanswered() const { return !spool_ && (flags_ & Header::rendezvous || is_synchronous()); }

  /// It is to wait for a receive.
  void keep();
  /// Tells the sender that it has been taken back.
  void withdraw();
  /// Takes a rendezvous payload over from the sender, if there is memory for it.
  void spool() override;

  /// Moves the payload into a receive that has been matched with it, and completes that now or later.
  void deliver_to(Operation& receive);

  /// The same for a packet that found its receive waiting.
  static void deliver(Peer& sender, const Header& header, ByteView payload, Operation& receive);

 private:
  class Spool;

  bool is_synchronous() const { return kind_ == PacketKind::synchronous_message; }
  void mark_answered() {
    kind_ = PacketKind::message;
    flags_ = 0;
  }
  std::size_t footprint() const;

  /// For all but a standard message that is here, and fits.
  static void deliver_with_care(Peer& sender, const Header& header, ByteView payload, Operation& receive);

  PeerRef sender_;
  std::uint32_t sequence_;
  PacketKind kind_;
  std::uint8_t flags_;
  /// There was no memory for the payload.
  bool is_lost_ = false;
  std::size_t size_;
  /// The payload, or a rendezvous message's announcement.
  boost::container::small_vector<std::byte, 40> bytes_;
  std::shared_ptr<Spool> spool_;
};

}  // namespace libdpm::comm
