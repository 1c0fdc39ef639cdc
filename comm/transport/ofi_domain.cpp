#include "comm/transport/ofi_domain.hpp"

#include "comm/transport/ofi_provider.hpp"
#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

/// `open` is one of libfabric's calls that make an object, with all arguments but that.
template <class Object>
void make(OfiPtr<Object>& owner, std::string_view action, auto open) {
  Object* made = nullptr;
  check_ofi(open(&made), action);
  owner.reset(made);
}

}  // namespace

OfiDomain::OfiDomain() : info_(choose_ofi_provider()) {
  make(fabric_, "open its fabric", [&](auto made) { return OFI(fi_fabric)(info_->fabric_attr, made, nullptr); });
  make(domain_, "open its domain", [&](auto made) { return fi_domain(fabric_.get(), info_.get(), made, nullptr); });
  fi_av_attr any_kind{.type = info_->domain_attr->av_type};
  make(address_vector_, "keep addresses",
       [&](auto made) { return fi_av_open(domain_.get(), &any_kind, made, nullptr); });
  open_queue();
  open_endpoint();
  const std::uint32_t version = OFI(fi_version)();
  rte::trace("libfabric {}.{} runs {} on {}", FI_MAJOR(version), FI_MINOR(version), provider(),
             info_->domain_attr->name);
}

void OfiDomain::open_queue() {
  fi_cq_attr attributes{.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
  const auto open = [&](fid_cq** made) { return fi_cq_open(domain_.get(), &attributes, made, nullptr); };
  if (fid_cq* made = nullptr; open(&made) == 0) {
    queue_.reset(made);
    if (fi_control(&made->fid, FI_GETWAIT, &event_descriptor_) != 0) event_descriptor_ = -1;
    return;
  }
  attributes.wait_obj = FI_WAIT_NONE;
  make(queue_, "open a completion queue", open);
}

void OfiDomain::open_endpoint() {
  make(endpoint_, "open an endpoint",
       [&](auto made) { return fi_endpoint(domain_.get(), info_.get(), made, nullptr); });
  check_ofi(fi_ep_bind(endpoint(), &address_vector_->fid, 0), "bind its addresses");
  check_ofi(fi_ep_bind(endpoint(), &queue_->fid, FI_TRANSMIT | FI_RECV), "bind its completion queue");
  if (provider() == "efa") {
    // It reports there when a packet of its own protocol fails, and aborts the process if it has nowhere to.
    fi_eq_attr unread{.wait_obj = FI_WAIT_NONE};
    make(errors_, "open an event queue", [&](auto made) { return fi_eq_open(fabric_.get(), &unread, made, nullptr); });
    check_ofi(fi_ep_bind(endpoint(), &errors_->fid, 0), "bind its event queue");
  }
  check_ofi(fi_enable(endpoint()), "enable its endpoint");

  std::size_t size = 256;
  address_.resize(size);
  check_ofi(fi_getname(&endpoint_->fid, address_.data(), &size), "tell its address");
  address_.resize(size);
}

bool OfiDomain::arm() {
  fid* waited_for = &queue_->fid;
  return event_descriptor_ < 0 || fi_trywait(fabric_.get(), &waited_for, 1) != -FI_EAGAIN;
}

fi_addr_t OfiDomain::insert_address(const Bytes& address) {
  auto known = known_addresses_.find(address);
  if (known == known_addresses_.end()) {
    fi_addr_t handle = FI_ADDR_NOTAVAIL;
    const int inserted = fi_av_insert(address_vector_.get(), address.data(), 1, &handle, 0, nullptr);
    check_ofi(inserted == 0 ? -FI_EADDRNOTAVAIL : inserted, "take the peer's address");
    known = known_addresses_.emplace(address, KnownAddress{handle, 0}).first;
  }
  ++known->second.uses;
  return known->second.handle;
}

void OfiDomain::remove_address(const Bytes& address) {
  const auto known = known_addresses_.find(address);
  if (--known->second.uses > 0) return;
  fi_av_remove(address_vector_.get(), &known->second.handle, 1, 0);
  known_addresses_.erase(known);
}

void OfiDomain::add_buffers() {
  std::unique_ptr<BufferBlock> block(new (std::nothrow) BufferBlock);
  if (!block) check_ofi(-FI_ENOMEM, "have its buffers");
  block->region = register_for_own_use(&block->buffers, sizeof block->buffers);
  for (std::size_t index = 0; index < BufferBlock::count; ++index) {
    OfiOperation& operation = block->operations[index];
    operation.data = block->buffers[index].data();
    if (block->region) operation.descriptor = fi_mr_desc(block->region.get());
    free_buffers_.push_back(operation);
  }
  blocks_.push_back(std::move(block));
}

OfiOperation& OfiDomain::take_buffer() {
  if (free_buffers_.empty()) add_buffers();
  ++buffers_in_use_;
  return pop_front(free_buffers_);
}

void OfiDomain::give_back(OfiOperation& buffer) {
  --buffers_in_use_;
  free_buffers_.push_front(buffer);
}

OfiPtr<fid_mr> OfiDomain::register_memory(void* data, std::size_t size, std::uint64_t access) {
  // Our key counts only if the provider makes none. cxi has room for 32 bits.
  OfiPtr<fid_mr> region;
  make(region, "register memory",
       [&](auto made) { return fi_mr_reg(domain_.get(), data, size, access, 0, ++last_key_, 0, made, nullptr); });
  if (needs(FI_MR_ENDPOINT)) {
    check_ofi(fi_mr_bind(region.get(), &endpoint_->fid, 0), "bind memory to its endpoint");
    check_ofi(fi_mr_enable(region.get()), "enable memory");
  }
  return region;
}

OfiPtr<fid_mr> OfiDomain::register_for_own_use(void* data, std::size_t size) {
  return needs(FI_MR_LOCAL) ? register_memory(data, size, FI_SEND | FI_RECV | FI_READ) : nullptr;
}

OfiPtr<fid_mr> OfiDomain::register_for_peers(void* data, std::size_t size) {
  return register_memory(data, size, FI_REMOTE_READ);
}

std::uint64_t OfiDomain::remote_address_of(const void* data) const {
  return needs(FI_MR_VIRT_ADDR) ? reinterpret_cast<std::uintptr_t>(data) : 0;
}

}  // namespace libdpm::comm
