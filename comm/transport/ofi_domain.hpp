#pragma once

#include <array>
#include <map>
#include <vector>

#include "comm/transport/hooks.hpp"
#include "comm/transport/ofi.hpp"
#include "rte/base/bytes.hpp"

namespace libdpm::comm {

class OfiEndpoint;

/// What is posted to libfabric. The provider owns the base until the completion names it.
struct OfiOperation : fi_context2, Hook<OfiOperation> {
  enum class Kind { receive, send, read };

  Kind kind = Kind::receive;
  /// Unless it is a receive.
  OfiEndpoint* endpoint = nullptr;
  std::byte* data = nullptr;
  std::size_t size = 0;
  /// Of the memory at `data`, if the provider wants one.
  void* descriptor = nullptr;
};

/// libfabric's objects for one network card: an endpoint for all peers, its queue, its addresses and its buffers.
class OfiDomain {
 public:
  /// cxi, opx and ofi_rxm send this much eagerly. A receive that had matched a longer message would wait for its
  /// sender, which may be dead.
  static constexpr std::size_t buffer_size = 16 << 10;

  /// Throws an Error if libfabric cannot start.
  OfiDomain();

  std::string_view provider() const { return info_->fabric_attr->prov_name; }
  std::size_t largest_read() const { return info_->ep_attr->max_msg_size; }
  fid_ep* endpoint() const { return endpoint_.get(); }
  fid_cq* queue() const { return queue_.get(); }
  const Bytes& address() const { return address_; }

  /// Drops all that is posted, without completions. The exposed regions must be closed before, and nothing may be
  /// posted or polled afterwards. The buffers and the event descriptor stay.
  void close_endpoint() { endpoint_.reset(); }

  /// -1 if the provider has no wait object.
  int event_descriptor() const { return event_descriptor_; }
  /// False if the queue must be read first.
  bool arm();

  /// These count, as two endpoints of ours to one peer may overlap. The first throws an Error if it cannot.
  fi_addr_t insert_address(const Bytes& address);
  void remove_address(const Bytes& address);

  /// An operation whose `data` has `buffer_size` bytes. Throws an Error if there is no memory for it.
  OfiOperation& take_buffer();
  void give_back(OfiOperation& buffer);
  std::size_t buffers_in_use() const { return buffers_in_use_; }

  /// Each throws an Error if it cannot. The first gives null if the provider needs no descriptor.
  OfiPtr<fid_mr> register_for_own_use(void* data, std::size_t size);
  OfiPtr<fid_mr> register_for_peers(void* data, std::size_t size);
  /// What a peer calls the start of such a region.
  std::uint64_t remote_address_of(const void* data) const;

 private:
  struct BufferBlock {
    static constexpr std::size_t count = 32;
    /// Whole pages, as a registration may keep them from a forked child.
    alignas(4096) std::array<std::array<std::byte, buffer_size>, count> buffers;
    std::array<OfiOperation, count> operations;
    OfiPtr<fid_mr> region;
  };

  struct KnownAddress {
    fi_addr_t handle;
    int uses;
  };

  void open_queue();
  void open_endpoint();
  void add_buffers();
  bool needs(int mode) const { return (info_->domain_attr->mr_mode & mode) != 0; }
  OfiPtr<fid_mr> register_memory(void* data, std::size_t size, std::uint64_t access);

  // Each is closed before those above it.
  OfiPtr<fi_info> info_;
  OfiPtr<fid_fabric> fabric_;
  OfiPtr<fid_eq> errors_;
  OfiPtr<fid_domain> domain_;
  OfiPtr<fid_av> address_vector_;
  OfiPtr<fid_cq> queue_;
  std::vector<std::unique_ptr<BufferBlock>> blocks_;
  OfiPtr<fid_ep> endpoint_;

  int event_descriptor_ = -1;
  Bytes address_;
  std::map<Bytes, KnownAddress> known_addresses_;
  HookedList<OfiOperation> free_buffers_;
  std::size_t buffers_in_use_ = 0;
  std::uint32_t last_key_ = 0;
};

}  // namespace libdpm::comm
