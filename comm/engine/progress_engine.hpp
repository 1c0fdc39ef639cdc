#pragma once

#include <functional>
#include <map>
#include <memory>
#include <typeindex>

#include "comm/connection/network.hpp"
#include "comm/engine/context.hpp"
#include "comm/engine/directory.hpp"
#include "comm/transport/recycler.hpp"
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

/// One process's spanning traffic: its network, its contexts, and the lock around both. A test may run several engines
/// in one program.
///
/// Every method needs the progress lock unless it says otherwise.
class ProgressEngine final : private Network::Client {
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

  /// Starts to listen.
  ProgressEngine(ProcessName self, int job_size);
  /// Not between start() and stop(), and only after every communicator.
  ~ProgressEngine();
  /// Starts the helper thread. Nobody can call before this process has given its address out.
  void start();
  /// Closes everything at once.
  void stop();
  static ProgressEngine& of(Peer& peer) { return static_cast<ProgressEngine&>(peer.network().client()); }
  ProgressLock& progress_lock() { return progress_lock_; }
  Network& network() { return network_; }
  ProcessName self() const { return network_.self(); }
  ContextId new_context_id();

  /// How many failure domains have been seen to fail.
  int failures() const { return failures_.load(std::memory_order_relaxed); }

  /// One round of progress, unless another thread has the lock. Whether anything happened. A thorough one costs a
  /// system call, and need not be made more than every few microseconds.
  bool poll(bool is_thorough = false) {
    network_.helper().stand_back();
    if (!progress_lock_.try_lock()) return false;
    reviews_since_poll_ = 0;
    bool worked = network_.helper().progress(is_thorough);
    for (Poller& poller : pollers) worked |= poller.poll();
    progress_lock_.unlock();
    return worked;
  }

  Listeners listeners;
  HookedList<Poller> pollers;
  Directory& directory() { return directory_; }
  Recycler<sizeof(Message)>& message_memory() { return message_memory_; }

  /// What a layer above keeps for each engine. It is made from the engine on first use, and lasts as long.
  template <class Service>
  Service& service() {
    std::shared_ptr<void>& kept = services_[typeid(Service)];
    if (!kept) kept = std::make_shared<Service>(*this);
    return *static_cast<Service*>(kept.get());
  }

  std::shared_ptr<Context> open_context(ContextId id, Membership membership);
  const std::map<ContextId, std::shared_ptr<Context>>& contexts() const { return contexts_; }
  void forget(ContextId id);

  /// Sends a packet that nobody waits for. Does nothing if the peer has ended.
  void notify(Peer& peer, PacketKind kind, int tag, const Route* route = nullptr, ByteView content = {});
  void mail(Peer& peer, Topic topic, ByteView content, const Route* route = nullptr) {
    notify(peer, PacketKind::mail, static_cast<int>(topic), route, content);
  }
  /// Does nothing if this process has no record of that job.
  void mail(ProcessName to, Topic topic, ByteView content) {
    if (const std::shared_ptr<Job> job = network_.known_job(to.job)) mail(job->peer(to.rank), topic, content);
  }

  /// The operation completes when the peer has all that was sent to it before, or has ended.
  void flush(Peer& peer, PacketKind kind, Operation& operation);

  /// From now on, each process that links to this one is told that it has no more to send.
  void set_leaving();
  bool is_leaving() const { return is_leaving_; }

 private:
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
  void take_barrier_step(Peer& peer, DisconnectBarrier::Step step, ByteView content);

  ProgressLock progress_lock_;
  Network network_;
  Directory directory_{*this};
  Recycler<sizeof(Message)> message_memory_;
  std::map<std::type_index, std::shared_ptr<void>> services_;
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

}  // namespace libdpm::comm
