#include "comm/transport/ofi_transport.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "comm/transport/ofi_endpoint.hpp"
#include "rte/base/secret.hpp"
#include "rte/base/settings.hpp"
#include "rte/net/socket.hpp"
#include "rte/workarounds/libfabric.hpp"

namespace libdpm::comm {
namespace {

/// The provider keeps what arrives beyond these, without a limit. Each read of the queue lets it take in more, so one
/// read has room for them all.
constexpr int posted_receives = 96, completions_at_once = 2 * posted_receives;

constexpr int reviews_in_timeout = 8;
/// A read from a dead peer fails well within this. The wait holds the lock.
constexpr Seconds patience_for_reads(1);

constexpr Seconds shortest_nap(50e-6), longest_busy_nap(1e-3);
/// fi_cxi(7) warns that an event can be missed, so even a provider with a wait object is looked at this often.
constexpr Seconds longest_idle_nap(0.25);

class OfiTransport final : public Transport, private OfiEndpoint::Owner {
 public:
  explicit OfiTransport(std::function<void()> has_work) : has_work_(std::move(has_work)) {}
  ~OfiTransport() override { close_domain("libdpm is stopping"); }

  FastEndpointPtr open(Endpoint::Listener& listener) override;
  bool poll() override;
  bool arm() override;
  int event_descriptor() const override { return domain_ ? domain_->event_descriptor() : -1; }
  std::optional<Seconds> longest_sleep() const override;

 private:
  void needs_attention(OfiEndpoint& endpoint) override;
  void has_work() override { has_work_(); }
  void stop_reads(OfiEndpoint& endpoint) override;

  void post_receives();
  bool collect();
  void collect_error();
  void completed(void* context, std::size_t size, int error);
  void deliver();
  bool attend();
  void review();
  void close_domain(const std::string& reason);

  const std::function<void()> has_work_;
  const Seconds review_interval_ = std::max(rte::settings::link_timeout.seconds(), Seconds(0.1)) / reviews_in_timeout;
  std::unique_ptr<OfiDomain> domain_;
  /// A poll may still be reading their buffers, and the helper waiting on their descriptors.
  std::vector<std::unique_ptr<OfiDomain>> closed_domains_;
  std::unordered_map<OfiEndpoint::Id, OfiEndpoint> endpoints_;
  HookedList<OfiEndpoint> unattended_;
  int receives_ = 0;
  HookedList<OfiOperation> arrived_;

  Deadline next_review_;
  Seconds nap_{};
  Deadline end_of_nap_;
};

FastEndpointPtr OfiTransport::open(Endpoint::Listener& listener) {
  if (!rte::has_spare_descriptors(domain_ ? rte::libfabric_workarounds::descriptors_for_a_peer
                                          : rte::libfabric_workarounds::descriptors_for_the_domain)) {
    fail(Failure::other, "libfabric cannot start: {}", system_message(EMFILE));
  }
  if (!domain_) domain_ = std::make_unique<OfiDomain>();
  const OfiEndpoint::Id id = rte::random_number();
  OfiEndpoint::Owner& owner = *this;
  return FastEndpointPtr(&endpoints_.try_emplace(id, owner, *domain_, listener, id).first->second);
}

void OfiTransport::needs_attention(OfiEndpoint& endpoint) {
  if (!endpoint.is_linked()) unattended_.push_back(endpoint);
  has_work_();
}

void OfiTransport::post_receives() {
  try {
    for (; domain_ && receives_ < posted_receives; ++receives_) {
      OfiOperation& buffer = domain_->take_buffer();
      buffer.kind = OfiOperation::Kind::receive;
      const ssize_t result = fi_recv(domain_->endpoint(), buffer.data, OfiDomain::buffer_size, buffer.descriptor,
                                     FI_ADDR_UNSPEC, static_cast<fi_context2*>(&buffer));
      if (result != 0) domain_->give_back(buffer);
      if (result == -FI_EAGAIN) return;
      check_ofi(result, "receive");
    }
  } catch (const Error& error) {
    if (receives_ == 0) close_domain(error.what());
  }
}

/// Drives the provider and takes its completions, but calls no listener.
bool OfiTransport::collect() {
  if (!domain_) return false;
  std::array<fi_cq_msg_entry, completions_at_once> entries;
  const ssize_t count = fi_cq_read(domain_->queue(), entries.data(), entries.size());
  if (count == -FI_EAGAIN || count == 0) return false;
  if (count < 0) collect_error();
  for (ssize_t index = 0; index < count; ++index) completed(entries[index].op_context, entries[index].len, 0);
  return true;
}

void OfiTransport::collect_error() {
  fi_cq_err_entry entry{};
  const ssize_t count = fi_cq_readerr(domain_->queue(), &entry, 0);
  const int error = entry.err != 0 ? std::abs(entry.err) : FI_EOTHER;
  if (count == 1 && entry.op_context != nullptr) return completed(entry.op_context, 0, error);
  // There is no telling whose packets are lost.
  close_domain(fmt::format("libfabric reports: {}", OFI(fi_strerror)(error)));
}

void OfiTransport::completed(void* context, std::size_t size, int error) {
  auto& operation = *static_cast<OfiOperation*>(static_cast<fi_context2*>(context));
  if (operation.kind != OfiOperation::Kind::receive) return operation.endpoint->completed(operation, error);
  // A receive fails if its sender breaks off. It then counts as an empty message, which is for nobody.
  --receives_;
  operation.size = size;
  arrived_.push_back(operation);
}

void OfiTransport::deliver() {
  while (!arrived_.empty()) {
    OfiDomain& domain = *domain_;
    OfiOperation& buffer = pop_front(arrived_);
    const ByteView message(buffer.data, buffer.size);
    const auto addressee = endpoints_.find(OfiEndpoint::addressee_of(message));
    if (addressee != endpoints_.end()) addressee->second.receive(message);
    domain.give_back(buffer);
  }
}

bool OfiTransport::attend() {
  bool has_news = false;
  HookedList<OfiEndpoint> due;
  due.swap(unattended_);
  while (!due.empty()) {
    OfiEndpoint& endpoint = pop_front(due);
    has_news |= endpoint.attend();
    if (endpoint.is_finished()) endpoints_.erase(endpoint.id());
  }
  return has_news;
}

/// Some providers try for ever to reach a peer, and say nothing.
void OfiTransport::review() {
  if (Clock::now() < next_review_) return;
  next_review_ = deadline_after(review_interval_);
  for (auto& [id, endpoint] : endpoints_) endpoint.review(reviews_in_timeout);
}

bool OfiTransport::poll() {
  bool worked = collect() || !arrived_.empty();
  deliver();
  post_receives();
  review();
  if (!unattended_.empty()) worked |= attend();
  if (worked) nap_ = {};
  return worked;
}

// fi_cancel need not stop a read, and only closing libfabric's endpoint surely does. That sends all peers back to their
// links. The next new peer opens another.
void OfiTransport::stop_reads(OfiEndpoint& endpoint) {
  const Deadline deadline = deadline_after(patience_for_reads);
  while (endpoint.has_reads() && Clock::now() < deadline) {
    collect();
    post_receives();
  }
  if (endpoint.has_reads()) close_domain("libfabric had to be stopped, as a read from another peer did not end");
  has_work_();
}

void OfiTransport::close_domain(const std::string& reason) {
  if (!domain_) return;
  for (auto& [id, endpoint] : endpoints_) endpoint.abandon(reason);
  domain_->close_endpoint();
  for (auto& [id, endpoint] : endpoints_) endpoint.forget_domain();
  arrived_.clear();
  receives_ = 0;
  closed_domains_.push_back(std::move(domain_));
}

// Without a wait object, the naps double while nothing happens. A sender that has been silent cuts one short through
// the link, and as that may overtake its packet, they then start afresh.
bool OfiTransport::arm() {
  closed_domains_.clear();
  if (!arrived_.empty() || !unattended_.empty() || (domain_ && !domain_->arm())) return false;
  const bool has_events = event_descriptor() >= 0;
  // A provider without RDMA serves the peer's reads only while it is polled.
  const bool is_busy = std::ranges::any_of(endpoints_, [&](const auto& entry) {
    return entry.second.is_busy() || (!has_events && entry.second.has_exposed_memory());
  });
  const Seconds longest = is_busy ? longest_busy_nap : longest_idle_nap;
  const bool was_cut_short = Clock::now() < end_of_nap_;
  nap_ = has_events ? longest : std::clamp(was_cut_short ? Seconds() : 2 * nap_, shortest_nap, longest);
  end_of_nap_ = deadline_after(nap_);
  return true;
}

std::optional<Seconds> OfiTransport::longest_sleep() const {
  return endpoints_.empty() ? std::nullopt : std::optional(nap_);
}

}  // namespace

std::unique_ptr<Transport> start_ofi_transport(std::function<void()> has_work) {
  return std::make_unique<OfiTransport>(std::move(has_work));
}

}  // namespace libdpm::comm
