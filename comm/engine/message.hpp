#pragma once

#include <boost/container/small_vector.hpp>

#include <memory>

#include "comm/engine/operation.hpp"

namespace libdpm::comm {

/// A message that arrived before its receive. Dropping it lets its sender go on. All of it needs the lock.
class Message final : public Queued {
 public:
  Message(Peer& sender, const Header& header, const Envelope& addressed, Payload&& payload);
  ~Message();

  static void* operator new(std::size_t);
  static void operator delete(void* block);

  std::size_t size() const { return size_; }
  Peer& sender() const { return sender_; }
  std::uint32_t sequence() const { return sequence_; }

  /// Takes a large payload over from the sender, which wants to exit.
  void spool();

  /// Moves the payload into a receive that has been matched with it, and completes that now or later.
  void deliver_to(Operation& receive);

  /// The same for a packet that found its receive waiting.
  static void deliver(Peer& sender, const Header& header, Payload&& payload, Operation& receive);

 private:
  class Spool;

  /// For all but a standard message that is here, and fits.
  static void deliver_with_care(Peer& sender, const Header& header, Payload&& payload, Operation& receive);

  /// Keeps `sender_` valid.
  std::shared_ptr<Job> job_;
  Peer& sender_;
  std::uint32_t sequence_;
  PacketKind kind_;
  std::size_t size_;
  boost::container::small_vector<std::byte, 64> bytes_;
  Rendezvous rendezvous_;
  std::shared_ptr<Spool> spool_;
};

}  // namespace libdpm::comm
