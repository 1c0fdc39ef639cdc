#pragma once

#include <boost/container/small_vector.hpp>

#include <list>

#include "comm/window/members.hpp"

namespace libdpm::comm::rma {

/// Keeps a window's messages, which nobody waits for one by one, until they are done. All of it needs the lock.
class Courier final : private Operation::Observer, private Chore {
 public:
  struct Parcel {
    /// Makes the message that many bytes of the parcel's own.
    std::byte* allocate(std::size_t size) {
      storage.resize(size, boost::container::default_init);
      operation.buffer = Buffer(storage.data(), size);
      return storage.data();
    }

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
  void send(Parcel& parcel, int tag) { members_.send(parcel.operation, parcel.rank, tag); }
  void receive(Parcel& parcel, int tag) { members_.receive(parcel.operation, parcel.rank, tag); }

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
