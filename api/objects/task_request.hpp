#pragma once

#include <functional>
#include <mutex>

#include "api/objects/requests.hpp"
#include "comm/run/task.hpp"

namespace libdpm::api {

/// A request for a Task, which has started already and writes its own results. The task gives whether it was
/// cancelled.
///
/// The other ranks may need it to go on while the program waits for something else, so every slow wait of libdpm's
/// polls all of these.
class TaskRequest final : public Pending {
 public:
  TaskRequest(std::shared_ptr<const ErrorTarget> errors, comm::Task<bool> task, std::function<void()> cancel = {});
  ~TaskRequest() override;

  bool is_complete() override;
  void collect(MPI_Status* status) override;
  void start() override {}
  void cancel() override { cancel_ ? cancel_() : Pending::cancel(); }

  static void poll_all();

 private:
  comm::Task<bool> task_;
  std::function<void()> cancel_;
  std::atomic<bool> is_polled_{false};
  std::atomic<bool> is_finished_{false};
};

}  // namespace libdpm::api
