#include "comm/window/pending_sends.hpp"

namespace libdpm::comm::rma {

PendingSends::PendingTransfer& PendingSends::add(int rank, Buffer buffer) {
  PendingTransfer& transfer = transfers_.emplace_back();
  transfer.operation.buffer = std::move(buffer);
  transfer.operation.observer = this;
  transfer.rank = rank;
  transfer.number = ++count_;
  return transfer;
}

PendingSends::PendingTransfer& PendingSends::add_with_storage(int rank, std::size_t size) {
  PendingTransfer& transfer = add(rank);
  try {
    transfer.storage.resize(size, boost::container::default_init);
  } catch (const std::bad_alloc&) {
    transfers_.pop_back();
    throw;
  }
  transfer.operation.buffer = Buffer(transfer.storage.data(), size);
  return transfer;
}

bool PendingSends::has_delivered(int rank, std::uint64_t number) const {
  for (const PendingTransfer& transfer : transfers_) {
    if (rank == any || transfer.rank == rank) return transfer.number > number;
  }
  return true;
}

void PendingSends::check() const {
  if (error_) throw Error(*error_);
}

void PendingSends::run() {
  for (auto transfer = transfers_.begin(); transfer != transfers_.end();) {
    if (!transfer->operation.is_done()) {
      ++transfer;
      continue;
    }
    std::unique_ptr<Error>& error = transfer->operation.outcome.error;
    if (transfer->receipt && !error) send(add(transfer->rank), *transfer->receipt);
    if (!error_) error_ = std::move(error);
    transfer = transfers_.erase(transfer);
  }
}

}  // namespace libdpm::comm::rma
