#pragma once

#include <vector>

#include "comm/transport/shm_segment.hpp"
#include "comm/transport/transport.hpp"

namespace libdpm::comm {
namespace shm {
class Doorbell;
}

/// Between processes of one host: a ring for each direction of each pair, and cross-memory attach for large payloads.
/// A peer costs it no descriptor, and a poll looks only at the rings that have been in use lately.
class ShmTransport final : public Transport {
 public:
  /// Throws an Error if it cannot start.
  ShmTransport();

  FastEndpointPtr open(Endpoint::Listener& listener) override;
  bool poll() override;
  bool arm() override;
  int event_descriptor() const override { return -1; }

  /// Spares senders the system call that wakes this process. It needs no lock.
  void disarm();

 private:
  class ShmEndpoint;

  void answer_doorbell();
  void activate(ShmEndpoint& endpoint);
  bool deactivate(std::size_t index);

  rte::Descriptor doorbell_segment_;
  shm::Mapped<shm::Doorbell> doorbell_;
  /// By their slot in the doorbell. A free slot is null.
  std::vector<ShmEndpoint*> endpoints_;
  std::vector<std::uint32_t> free_slots_;
  /// Those that each poll looks at.
  std::vector<ShmEndpoint*> active_;
};

}  // namespace libdpm::comm
