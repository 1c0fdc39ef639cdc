#pragma once

#include <boost/container/small_vector.hpp>

#include <list>

#include "comm/window/members.hpp"

namespace libdpm::comm::rma {

/// Keeps a window's messages, which nobody waits for one by one, until they are done. All of it needs the lock.
class PendingSends final : private Operation::Observer, private DeferredCall {
 public:
  struct PendingTransfer {
    Operation operation;
    boost::container::small_vector<std::byte, 64> storage;
    int rank = 0;
    std::uint64_t number = 0;
    /// The tag of an empty message that goes to the rank once this is done.
    std::optional<int> receipt;
  };

  explicit PendingSends(const Members& members) : members_(members) {}

  /// A new transfer, to be sent or received before the lock is released.
  PendingTransfer& add(int rank, Buffer buffer = {});
  /// The same for a message of that many bytes of the transfer's own. If memory is short, nothing has been added.
  PendingTransfer& add_with_storage(int rank, std::size_t size);
  void send(PendingTransfer& transfer, int tag) { members_.send(transfer.operation, transfer.rank, tag); }
  void receive(PendingTransfer& transfer, int tag) { members_.receive(transfer.operation, transfer.rank, tag); }

  /// Fails the rank's receive with that tag.
  void refuse(int rank, int tag) { members_.send(add(rank).operation, rank, tag, PacketKind::flagged_message); }

  std::size_t under_way() const { return transfers_.size(); }
  /// The number of the latest transfer.
  std::uint64_t count() const { return count_; }
  /// Whether the transfers up to that number are done, for one rank or for `any`.
  bool has_delivered(int rank, std::uint64_t number) const;
  /// Throws if a transfer has ever failed.
  void check() const;

 private:
  void completed(Operation&) override { members_.engine().progress_lock().schedule(*this); }
  void run() override;

  const Members& members_;
  /// Oldest first.
  std::list<PendingTransfer> transfers_;
  std::uint64_t count_ = 0;
  std::unique_ptr<Error> error_;
};

}  // namespace libdpm::comm::rma
