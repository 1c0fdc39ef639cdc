#include "api/objects/requests.hpp"

#include <mutex>

#include "comm/native/native_mpi.hpp"
#include "comm/transport/progress_lock.hpp"
#include "comm/transport/recycler.hpp"

namespace libdpm::api {
namespace {

class PoolLock {
 public:
  void lock() {
    if (Request::has_concurrent_callers) lock_.lock();
  }
  void unlock() { lock_.unlock(); }

 private:
  comm::SpinLock lock_;
};

/// Enough for a request for one message.
constexpr std::size_t recycled_size = 384;

constinit PoolLock pool_lock;
constinit comm::Recycler<recycled_size> recycler;
Request* first_unused = nullptr;

/// It owns them, but never destroys one that is incomplete: the helper may be working on it when the program exits.
struct Orphans {
  std::mutex mutex;
  Pending* first = nullptr;
  std::size_t count = 0;
  std::size_t count_for_next_sweep = 0;
};

constinit Orphans orphans;

}  // namespace

void* Pending::operator new(std::size_t size) {
  if (size > recycled_size) return ::operator new(size);
  const std::lock_guard lock(pool_lock);
  return recycler.take();
}

void Pending::operator delete(void* block, std::size_t size) {
  if (size > recycled_size) return ::operator delete(block);
  const std::lock_guard lock(pool_lock);
  recycler.give_back(block);
}

Request& Request::take_from_pool() {
  {
    const std::lock_guard lock(pool_lock);
    if (first_unused != nullptr) return *std::exchange(first_unused, first_unused->next_unused_);
  }
  auto request = std::make_unique<Request>();
  // Open MPI gives every request with MPI_PROC_NULL the same handle, so this one names a real rank.
  NATIVE_CALL(MPI_Recv_init, nullptr, 0, MPI_BYTE, 0, 0, comm::private_self(), &request->handle_);
  table.insert(request->handle_, request.get());
  return *request.release();
}

void Request::publish(std::unique_ptr<Pending> pending, Persistence persistence, MPI_Request* handle) {
  require(handle, "request");
  Request* taken = nullptr;
  try {
    taken = &take_from_pool();
  } catch (const std::exception&) {
    // A task has started already.
    orphan(std::move(pending));
    throw;
  }
  Request& request = *taken;
  request.pending_ = std::move(pending);
  request.is_persistent_ = persistence == Persistence::persistent;
  *handle = request.handle_;
  if (request.is_persistent_) return;
  try {
    request.pending_->start();
    request.is_active_ = true;
  } catch (const std::exception&) {
    request.free(*handle);
    throw;
  }
}

void Request::start() {
  if (!is_persistent_ || is_active_) fail(Failure::request, "only an inactive persistent request can be started");
  pending_->start();
  is_active_ = true;
}

std::optional<Error> Request::conclude(MPI_Request& handle, MPI_Status* status,
                                       std::shared_ptr<const ErrorTarget>& target) {
  std::optional<Error> failure = problem_of([&] { pending_->collect(status); });
  if (failure) target = pending_->errors;
  is_active_ = false;
  if (!is_persistent_) free(handle);
  return failure;
}

void Request::free(MPI_Request& handle) {
  if (std::exchange(is_active_, false)) orphan(std::move(pending_));
  pending_.reset();
  handle = MPI_REQUEST_NULL;
  const std::lock_guard lock(pool_lock);
  next_unused_ = std::exchange(first_unused, this);
}

void Request::orphan(std::unique_ptr<Pending> pending) {
  if (pending->is_complete()) return;
  std::unique_lock lock(orphans.mutex);
  pending->next_orphan_ = orphans.first;
  orphans.first = pending.release();
  if (++orphans.count < orphans.count_for_next_sweep) return;
  lock.unlock();
  sweep_orphans();
}

void Request::sweep_orphans() {
  // Completing one may call the program's code, so the chain is not held meanwhile.
  std::unique_lock lock(orphans.mutex);
  Pending* kept = std::exchange(orphans.first, nullptr);
  lock.unlock();
  std::size_t dropped = 0;
  Pending** link = &kept;
  while (Pending* const pending = *link) {
    if (pending->is_complete()) {
      *link = pending->next_orphan_;
      delete pending;
      ++dropped;
    } else {
      link = &pending->next_orphan_;
    }
  }
  lock.lock();
  *link = std::exchange(orphans.first, nullptr);
  orphans.first = kept;
  orphans.count -= dropped;
  orphans.count_for_next_sweep = 2 * orphans.count;
}

void Request::drain_pool() {
  while (first_unused != nullptr) {
    const std::unique_ptr<Request> request(std::exchange(first_unused, first_unused->next_unused_));
    table.erase(request->handle_, request.get());
    NATIVE_CALL(MPI_Request_free, &request->handle_);
  }
}

void set_status(MPI_Status* status, int source, int tag, std::size_t size, bool cancelled) {
  if (status == MPI_STATUS_IGNORE) return;
  status->MPI_SOURCE = source;
  status->MPI_TAG = tag;
  // Both MPIs keep a count of bytes, from which MPI_Get_count and MPI_Get_elements work for any type.
  NATIVE(MPI_Status_set_elements_x)(status, MPI_BYTE, size);
  NATIVE(MPI_Status_set_cancelled)(status, cancelled);
}

}  // namespace libdpm::api
