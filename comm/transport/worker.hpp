#pragma once

#include <memory>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "comm/transport/fabric.hpp"
#include "comm/transport/shipment.hpp"

struct ucp_worker;
struct ucp_ep;

namespace libdpm::comm {

/// A large payload that is still with its sender. Dropping it completes the send without the data.
class Rendezvous {
 public:
  Rendezvous() = default;
  Rendezvous(std::shared_ptr<Worker> worker, void* descriptor) : worker_(std::move(worker)), descriptor_(descriptor) {}
  Rendezvous(Rendezvous&&) noexcept = default;
  Rendezvous& operator=(Rendezvous other) noexcept {
    std::swap(worker_, other.worker_);
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Rendezvous() {
    if (worker_) release();
  }

  explicit operator bool() const { return worker_ != nullptr; }

  /// Starts to fetch the `size` bytes into the shipment's buffer, which keeps as many as fit. True if they are there
  /// already. The sender's job is still running.
  bool fetch(Shipment& shipment, std::size_t size) &&;

 private:
  void release();

  std::shared_ptr<Worker> worker_;
  void* descriptor_ = nullptr;
};

/// A UCX worker that serves the peers of one job.
///
/// Workers are not shared between jobs. A sender that is killed while it writes to a shared-memory queue blocks that
/// queue for ever, and destroying a worker is the only way to be sure that UCX has let go of buffers and mappings.
///
/// One thread at a time may use it.
class Worker : public std::enable_shared_from_this<Worker> {
 public:
  class Owner {
   public:
    /// Both views end with the call.
    virtual void arrived(ByteView header, ByteView payload) = 0;
    virtual void announced(ByteView header, Rendezvous payload, std::size_t size) = 0;
    /// An endpoint or shipment has failed. Such a shipment is never completed by the Worker.
    virtual void troubled(const char* reason) = 0;

   protected:
    ~Owner() = default;
  };

  Worker(std::shared_ptr<Fabric> fabric, Owner& owner);
  ~Worker() { shut_down(); }

  Bytes address() const;
  ucp_ep* connect(ByteView address);

  /// True if the buffer is free again already, in which case shipped() is not called.
  bool send(ucp_ep* endpoint, Shipment& shipment);

  /// Sends a packet with a short header if the transport has room for it now. Otherwise nothing has happened.
  static bool send_at_once(ucp_ep* endpoint, const Header& header, ByteView payload);

  /// Whether anything happened.
  bool progress();

  /// Makes event_descriptor() readable at the next event. False if there is still work for progress().
  bool arm();
  int event_descriptor() const { return event_descriptor_; }

  /// Afterwards UCX touches no buffer, and calls nothing back.
  void shut_down();

 private:
  friend class Rendezvous;
  struct Callbacks;

  std::shared_ptr<Fabric> fabric_;
  Owner* owner_;
  ucp_worker* worker_ = nullptr;
  int event_descriptor_ = -1;
  std::vector<ucp_ep*> endpoints_;
  /// Of every live Rendezvous.
  std::unordered_set<void*> descriptors_;
};

}  // namespace libdpm::comm
