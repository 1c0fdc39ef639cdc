#pragma once

#include <boost/container/small_vector.hpp>

#include <list>

#include "comm/window/members.hpp"

namespace libdpm::comm::rma {

/// Keeps a window's messages, which nobody waits for one by one, until they are done. All of it needs the lock.
class Courier final : private Operation::Observer, private Chore {
 public:
  struct Parcel {
    Operation operation;
    boost::container::small_vector<std::byte, 64> storage;
    int rank = 0;
    std::uint64_t number = 0;
    /// The tag of an empty message that goes to the rank once this is done.
    std::optional<int> receipt;
  };

  explicit Courier(const Members& members) : members_(members) {}

  /// A new parcel, to be sent or received before the lock is released.
  Parcel& add(int rank, Buffer buffer = {});
  /// The same for a message of that many bytes of the parcel's own. If memory is short, nothing has been added.
  Parcel& add_with_storage(int rank, std::size_t size);
  void send(Parcel& parcel, int tag) { members_.send(parcel.operation, parcel.rank, tag); }
  void receive(Parcel& parcel, int tag) { members_.receive(parcel.operation, parcel.rank, tag); }

  /// Fails the rank's receive with that tag.
  void refuse(int rank, int tag) { members_.send(add(rank).operation, rank, tag, PacketKind::spoilt_message); }

  std::size_t under_way() const { return parcels_.size(); }
  /// The number of the latest parcel.
  std::uint64_t count() const { return count_; }
  /// Whether the parcels up to that number are done, for one rank or for `any`.
  bool has_delivered(int rank, std::uint64_t number) const;
  /// Throws if a parcel has ever failed.
  void check() const;

 private:
  void completed(Operation&) override { engine().monitor().schedule(*this); }
  void run() override;

  const Members& members_;
  /// Oldest first.
  std::list<Parcel> parcels_;
  std::uint64_t count_ = 0;
  std::unique_ptr<Error> error_;
};

}  // namespace libdpm::comm::rma
