#pragma once

#include <mutex>
#include <set>

#include "comm/window/backend.hpp"
#include "comm/window/server.hpp"

namespace libdpm::comm::rma {

/// The backend that works anywhere: each access is a message to the target's Server.
class ActiveMessageBackend final : public Backend {
 public:
  explicit ActiveMessageBackend(const Members& members);
  ~ActiveMessageBackend() override;

  void put(int target, const Place& place, const Buffer& data) override;
  void get(int target, const Place& place, const Buffer& data) override;
  void update(int target, const Place& place, const Update& update) override;

  void flush(int target, Completion completion) override;
  void sync() override;
  void barrier() override { members_.barrier(); }
  Mark mark() override;
  bool has_passed(int target, Mark mark) override;

  void lock(int target, Hold hold) override;
  void unlock(int target, Hold hold) override;

  void attach(Extent region) override;
  void detach(std::uint64_t address) override;
  Regions regions_of(int target) override;
  std::uint64_t edition_of(int target) override;

 private:
  /// Takes the lock, once few enough messages are under way.
  std::unique_lock<ProgressLock> make_room();
  void await(int target, Mark mark);

  // These need the lock.
  int next_ticket();
  /// Copies the data.
  void tell(int target, Request request, const Portion& portion = {}, const Buffer& data = {});
  /// The same for a request with an answer. Gives its ticket.
  int ask(int target, Request request, const Buffer& answer, const Portion& portion = {}, const Buffer& data = {});
  void ask(int target, Request request, Operation& answer);

  const Members& members_;
  Server server_;
  PendingSends pending_sends_;
  /// The targets that have been sent a change with no answer to tell of its completion.
  std::set<int> unconfirmed_;
  std::uint32_t tickets_ = 0;
  int locks_ = 0;
};

}  // namespace libdpm::comm::rma
