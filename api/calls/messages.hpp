#pragma once

// The checked arguments of point-to-point calls, for every file that has such calls.

#include "api/entry/runtime.hpp"
#include "api/objects/requests.hpp"
#include "api/objects/spanning.hpp"
#include "comm/data/layout.hpp"

namespace libdpm::api {

/// MPI_TAG_UB, which is the native MPI's.
inline int tag_upper_bound = 32767;

[[noreturn]] void refuse_rank(int rank, const comm::Communicator& communicator);
[[noreturn]] void refuse_tag(int tag);

inline void check_tag(int tag) {
  if (tag < 0 || tag > tag_upper_bound) [[unlikely]]
    refuse_tag(tag);
}

inline int member_for(int rank, const comm::Communicator& communicator) {
  const comm::Membership& membership = communicator.membership();
  if (rank < 0 || rank >= membership.remote_size) [[unlikely]]
    refuse_rank(rank, communicator);
  return membership.remote_first + rank;
}

/// Where a message goes, or which may be received. Nothing for MPI_PROC_NULL.
using Address = std::optional<comm::Envelope>;

inline Address destination(int rank, int tag, const Spanning& comm) {
  check_tag(tag);
  if (rank == MPI_PROC_NULL) return {};
  return comm::Envelope{comm::TrafficClass::user, member_for(rank, comm.communicator()), tag};
}

inline Address source(int rank, int tag, const Spanning& comm) {
  if (tag != MPI_ANY_TAG) check_tag(tag);
  if (rank == MPI_PROC_NULL) return {};
  return comm::Envelope{comm::TrafficClass::user,
                        rank == MPI_ANY_SOURCE ? comm::any : member_for(rank, comm.communicator()),
                        tag == MPI_ANY_TAG ? comm::any : tag};
}

/// One message, sent or received, from its checked arguments to its status.
class PointToPoint {
 public:
  PointToPoint(comm::Buffer buffer, const Address& address, const comm::Communicator& communicator)
      : context_(communicator.context()), address_(address) {
    operation_.buffer = std::move(buffer);
  }

  // These need the lock.
  void send(comm::PacketKind kind) {
    if (address_) context_.send(operation_, address_->traffic_class, address_->source, address_->tag, kind);
  }
  void receive() {
    if (address_) context_.receive(operation_, *address_);
  }
  void receive(std::unique_ptr<comm::Message> message) { context_.receive(operation_, std::move(message)); }

  void cancel() {
    const comm::Locked locked(engine().progress_lock());
    // Once the operation is done, its context may be gone.
    if (!operation_.is_done()) context_.cancel(operation_);
  }

  const Address& address() const { return address_; }
  bool is_done() const { return operation_.is_done(); }
  /// For a send, with the lock.
  bool waits_for_receiver() const { return operation_.waits_for_receiver(); }
  /// For a receive: all that could have sent its message have finalized.
  bool is_forsaken() const {
    const comm::Outcome& outcome = operation_.outcome;
    return is_done() && outcome.error && outcome.source == comm::any && outcome.error->failure() == Failure::other;
  }
  /// For a receive from any source. A sender's failure then interrupts it, and does not end it.
  void outlast_failures() { operation_.outlasts_failures = true; }
  std::optional<Error> interruption() const;
  void set_cancelled() { operation_.outcome = {.cancelled = true}; }
  bool has_failed() const { return operation_.outcome.error != nullptr; }
  comm::Buffer& buffer() { return operation_.buffer; }

  void collect(MPI_Status* status) const {
    if (!address_) return set_status(status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
    report(operation_.outcome, status);
  }

 private:
  comm::Context& context_;
  Address address_;
  comm::Operation operation_;
};

/// A request for one message. A persistent one keeps its communicator in use.
class PointToPointRequest : public Pending {
 public:
  PointToPointRequest(comm::Buffer buffer, const Address& address, const Spanning& comm, Persistence persistence)
      : PointToPointRequest(std::move(buffer), address, comm, comm.communicator()) {
    if (persistence == Persistence::persistent) communicator_ = comm.shared_communicator();
  }

  /// For a request that may begin after the program has freed the handle.
  PointToPointRequest(comm::Buffer buffer, const Address& address, const Spanning& comm,
                      const comm::Communicator& communicator)
      : Pending(comm.shared_from_this()), transfer_(std::move(buffer), address, communicator) {}

  bool is_complete() override { return transfer_.is_done(); }
  void collect(MPI_Status* status) override { transfer_.collect(status); }
  void cancel() override { transfer_.cancel(); }

 protected:
  PointToPoint transfer_;

 private:
  comm::CommunicatorPtr communicator_;
};

/// A copy of a buffer's bytes.
class Packed {
 public:
  explicit Packed(const comm::Buffer& original)
      : bytes_(std::make_unique_for_overwrite<std::byte[]>(original.size())), size_(original.size()) {
    original.pack(0, {bytes_.get(), size_});
  }
  comm::Buffer buffer() const { return {bytes_.get(), size_}; }

 private:
  std::unique_ptr<std::byte[]> bytes_;
  std::size_t size_;
};

/// Gives the unused stand-ins for matched messages back to the native MPI.
void drain_message_pool();

}  // namespace libdpm::api
