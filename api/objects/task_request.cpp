#include "api/objects/task_request.hpp"

#include <list>

#include "comm/run/background.hpp"

namespace libdpm::api {
namespace {

// A task may run a callback of the program's, which may wait or free a request in turn.
std::recursive_mutex listing;
std::atomic<int> live_count{0};

std::list<TaskRequest*>& live() {
  static auto* const list = new std::list<TaskRequest*>;
  return *list;
}

}  // namespace

TaskRequest::TaskRequest(std::shared_ptr<const ErrorTarget> errors, comm::Task<bool> task, std::function<void()> cancel)
    : Pending(std::move(errors)), task_(std::move(task)), cancel_(std::move(cancel)) {
  comm::leave_tasks_to_background();
  const std::lock_guard lock(listing);
  live().push_back(this);
  ++live_count;
  comm::set_idle_work(poll_all);
}

TaskRequest::~TaskRequest() {
  const std::lock_guard lock(listing);
  live().remove(this);
  // Waits then sleep for longer.
  if (--live_count == 0) comm::set_idle_work(nullptr);
}

bool TaskRequest::is_complete() {
  if (!is_finished_ && !is_polled_.exchange(true)) {
    is_finished_ = task_.poll();
    is_polled_ = false;
    if (!is_finished_) comm::leave_tasks_to_background();
  }
  return is_finished_;
}

void TaskRequest::collect(MPI_Status* status) {
  set_empty_status(status);
  set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, task_.take());
}

void TaskRequest::poll_all() {
  if (live_count == 0) return;
  const std::unique_lock lock(listing, std::try_to_lock);
  if (!lock) return;
  for (TaskRequest* request : live()) request->is_complete();
}

}  // namespace libdpm::api
