#pragma once

#include <functional>
#include <map>
#include <memory>

#include "comm/connection/network.hpp"
#include "comm/engine/context.hpp"
#include "comm/engine/directory.hpp"
#include "rte/inspect/reporter.hpp"

namespace libdpm::comm {

/// Work that the program's threads look for whenever they make progress. Nothing wakes a sleeper for it.
class Poller : public Hook<Poller> {
 public:
  /// With the lock. Whether there was any.
  virtual bool poll() = 0;

 protected:
  ~Poller() = default;
};

/// This process's spanning traffic. There is none, and no thread or socket, until the first dynamic process call.
///
/// Every method needs the monitor's lock unless it says otherwise.
class Engine final : private Network::Client {
 public:
  /// What the layers above want to hear of. Each is called with the lock held, on any thread.
  struct Listeners {
    std::function<void(Peer& sender, ByteView content)> mail[static_cast<int>(Topic::count)];
    /// An ordinary job, and a rank of a resilient one.
    std::vector<std::function<void(const Job&)>> job_ended;
    std::vector<std::function<void(ProcessName)>> rank_ended;
    std::function<bool(const rte::Secret&)> admits;
    std::function<bool()> has_waiting_callers;
    std::function<std::vector<rte::PortReport>()> list_ports;
  };

  // These do without the lock.

  /// Once, before engine() is used. If it throws, it may be called again.
  static void start(ProcessName self, int job_size);
  /// Closes everything at once.
  void stop();
  static Engine* running() { return instance_.load(std::memory_order_acquire); }
  Monitor& monitor() { return monitor_; }
  Network& network() { return network_; }
  ProcessName self() const { return network_.self(); }
  ContextId new_context_id();

  /// How many failure domains have been seen to fail.
  int failures() const { return failures_.load(std::memory_order_relaxed); }

  /// One round of progress, unless another thread has the lock. Whether anything happened. A thorough one costs a
  /// system call, and need not be made more than every few microseconds.
  bool poll(bool is_thorough = false) {
    network_.helper().stand_back();
    if (!monitor_.try_lock()) return false;
    reviews_since_poll_ = 0;
    bool worked = network_.helper().progress(is_thorough);
    for (Poller& poller : pollers) worked |= poller.poll();
    monitor_.unlock();
    return worked;
  }

  Listeners listeners;
  HookedList<Poller> pollers;
  Directory& directory() { return directory_; }

  std::shared_ptr<Context> open_context(ContextId id, Membership membership);
  const std::map<ContextId, std::shared_ptr<Context>>& contexts() const { return contexts_; }
  void forget(ContextId id);

  /// Sends a packet that nobody waits for. Does nothing if the peer has ended.
  void notify(Peer& peer, PacketKind kind, int tag, const Route* route = nullptr, ByteView content = {});
  void mail(Peer& peer, Topic topic, ByteView content, const Route* route = nullptr) {
    notify(peer, PacketKind::mail, static_cast<int>(topic), route, content);
  }

  /// The operation completes when the peer has all that was sent to it before, or has ended.
  void flush(Peer& peer, PacketKind kind, Operation& operation);

  /// From now on, each process that links to this one is told that it has no more to send.
  void set_leaving();
  bool is_leaving() const { return is_leaving_; }

 private:
  explicit Engine(ProcessName self);

  void deliver(Peer& peer, const Header& header, ByteView payload) override;
  void ended(Job& job, int rank) override;
  void linked(Peer& peer) override;
  void cannot_link(Peer& peer, const Error& error) override;
  bool locate(Peer& peer) override { return directory_.locate(peer); }
  bool admits(const rte::Secret& secret) override { return listeners.admits && listeners.admits(secret); }
  bool has_waiting_callers() override { return listeners.has_waiting_callers && listeners.has_waiting_callers(); }
  bool has_been_waiting() override;
  void starve() override;

  const std::shared_ptr<Context>& context(ContextId id);
  Context& context_of(Peer& sender);
  void take_control(Peer& peer, const Header& header, ByteView content);
  void take_leaving(Peer& peer);
  void take_agreement(Peer& peer, ByteView content);
  void explain_leaving(Peer& peer);
  void take_retirement(Peer& peer, Retirement::Step step, ByteView content);

  /// Never destroyed: the program may exit while the helper runs, or free a communicator after MPI_Finalize.
  static inline std::atomic<Engine*> instance_{nullptr};

  Monitor monitor_;
  Network network_;
  Directory directory_;
  std::optional<rte::Reporter> reporter_;
  std::map<ContextId, std::shared_ptr<Context>> contexts_;
  /// How many contexts have been forgotten.
  std::uint64_t era_ = 0;
  std::atomic<std::uint64_t> next_serial_{1};
  std::atomic<int> failures_{0};
  bool is_leaving_ = false;
  /// For has_been_waiting(): its calls since the program last polled, and the native call that it saw the last time.
  int reviews_since_poll_ = 0;
  std::uint32_t native_call_ = 0;
};

inline Engine& engine() { return *Engine::running(); }

}  // namespace libdpm::comm
