#pragma once

#include <set>
#include <unordered_map>

#include "comm/window/lock_queue.hpp"
#include "comm/window/pending_sends.hpp"
#include "comm/window/regions.hpp"
#include "comm/window/request.hpp"

namespace libdpm::comm::rma {

/// Serves the requests for one rank's memory, on whichever thread makes progress, the helper included. It serves one
/// at a time and each origin's in order, which makes updates atomic and ordered. All of it needs the lock.
class Server final : private Operation::Observer, private DeferredCall {
 public:
  explicit Server(const Members& members);

  void start() { members_.receive(inbox_, any, request_tag); }
  /// It may be destroyed once it has stopped.
  void stop();
  bool has_stopped() const { return inbox_.is_done() && answers_.under_way() == 0; }

  Regions regions;
  /// Those that have listed the regions since they were last told to forget them.
  std::set<int> readers;
  /// How often each rank has said to forget its regions.
  std::unordered_map<int, std::uint64_t> editions;

 private:
  void completed(Operation&) override { members_.engine().progress_lock().schedule(*this); }
  void run() override;
  void serve(int origin, const Request& request, const Portion& portion, const std::byte* data);
  void answer(int origin, int ticket, const Buffer& content = {}) {
    answers_.send(answers_.add(origin, content), ticket);
  }
  void answer(int origin, int ticket, std::size_t size, auto&& fill);
  void grant(const std::vector<LockQueue::Claim>& claims);

  const Members& members_;
  PendingSends answers_;
  LockQueue lock_;
  Operation inbox_;
  bool is_stopping_ = false;
  struct {
    Request request;
    Extent rest[(largest_request - sizeof(Request)) / sizeof(Extent) + 1];
  } received_;
};

}  // namespace libdpm::comm::rma
