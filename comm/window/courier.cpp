#include "comm/window/courier.hpp"

namespace libdpm::comm::rma {

Courier::Parcel& Courier::add(int rank, Buffer buffer) {
  Parcel& parcel = parcels_.emplace_back();
  parcel.operation.buffer = std::move(buffer);
  parcel.operation.observer = this;
  parcel.rank = rank;
  parcel.number = ++count_;
  return parcel;
}

Courier::Parcel& Courier::add_with_storage(int rank, std::size_t size) {
  Parcel& parcel = add(rank);
  try {
    parcel.storage.resize(size, boost::container::default_init);
  } catch (const std::bad_alloc&) {
    parcels_.pop_back();
    throw;
  }
  parcel.operation.buffer = Buffer(parcel.storage.data(), size);
  return parcel;
}

bool Courier::has_delivered(int rank, std::uint64_t number) const {
  for (const Parcel& parcel : parcels_) {
    if (rank == any || parcel.rank == rank) return parcel.number > number;
  }
  return true;
}

void Courier::check() const {
  if (error_) throw Error(*error_);
}

void Courier::run() {
  for (auto parcel = parcels_.begin(); parcel != parcels_.end();) {
    if (!parcel->operation.is_done()) {
      ++parcel;
      continue;
    }
    std::unique_ptr<Error>& error = parcel->operation.outcome.error;
    if (parcel->receipt && !error) send(add(parcel->rank), *parcel->receipt);
    if (!error_) error_ = std::move(error);
    parcel = parcels_.erase(parcel);
  }
}

}  // namespace libdpm::comm::rma
