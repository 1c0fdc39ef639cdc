#pragma once

#include <atomic>
#include <memory>

#include "comm/connection/job.hpp"
#include "comm/engine/match_queue.hpp"

namespace libdpm::comm {

/// How an operation ended.
struct Outcome {
  /// For a receive: the sender's rank in the remote group, its tag, and how much was stored.
  int source = any;
  int tag = any;
  std::size_t size = 0;
  bool cancelled = false;
  std::unique_ptr<Error> error;
};

enum class SendMode { standard, synchronous };

/// One send or receive. It stays where it is until it is done, and may then be started again.
class Operation final : public TransferDescriptor, public Queued {
 public:
  /// Is told of completion, with the lock held, possibly before the call that started the operation returns. It must
  /// not start or destroy operations from there: that is what a DeferredCall is for.
  class Observer {
   public:
    virtual void completed(Operation& operation) = 0;

   protected:
    ~Observer() = default;
  };

  /// Any thread may ask, without the lock. Once true, the outcome may be read and the operation destroyed.
  bool is_done() const { return is_done_.load(std::memory_order_acquire); }

  /// For a send: it may not complete before the receiving program has made a call. Otherwise it needs only a link, or
  /// room in a transport.
  bool waits_for_receiver() const { return !is_done() && (is_rendezvous || peer_->connection.may_hold(*this)); }

  /// For a receive: no message has matched it yet. With the lock.
  bool is_unmatched() const { return Queued::is_linked(); }

  Outcome outcome;
  /// For a receive from any source: it stays posted when a possible sender fails.
  bool outlasts_failures = false;
  Observer* observer = nullptr;

 private:
  friend class Context;
  friend class ProgressEngine;
  friend class Message;

  enum class Role { send, receive };

  void begin(Context* context, Role role, Peer* peer);
  void fail(const Error& error);
  void complete();
  /// Completes it before its time.
  void abandon(const Error& error);
  void transferred(const Error* error) override;

  std::atomic<bool> is_done_{true};
  Role role_ = Role::send;
  Context* context_ = nullptr;
  /// Null for a receive from any source.
  Peer* peer_ = nullptr;
};

}  // namespace libdpm::comm
