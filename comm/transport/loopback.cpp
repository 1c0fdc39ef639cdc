#include "comm/transport/loopback.hpp"

#include <limits>

namespace libdpm::comm {
namespace {

class Loopback final : public Link, private DeferredCall {
 public:
  explicit Loopback(ProgressLock& progress_lock)
      : Link({.largest_payload = std::numeric_limits<std::size_t>::max(), .fragment_size = 1 << 20}),
        progress_lock_(progress_lock) {}

  void listen(Listener& listener) override { listener_ = &listener; }
  std::vector<rte::Descriptor> take_descriptors() override { return {}; }
  void expect_packet() override {}
  bool is_flushed() const override { return true; }
  void drain() override { run(); }

  bool send(const Header& header, const Buffer& payload) override {
    write(header, payload, {});
    return true;
  }

  void write(const Header& header, const Buffer& payload, std::vector<rte::Descriptor>) override {
    payload.pack(0, packets_.emplace_back(header, Bytes(payload.size())).second);
    progress_lock_.schedule(*this);
  }

 private:
  void close() override { delete this; }

  void run() override {
    for (const auto& [header, payload] : std::exchange(packets_, {})) listener_->receive(*this, header, payload);
  }

  ProgressLock& progress_lock_;
  Listener* listener_ = nullptr;
  std::vector<std::pair<Header, Bytes>> packets_;
};

}  // namespace

LinkPtr open_loopback(ProgressLock& progress_lock) { return LinkPtr(new Loopback(progress_lock)); }

}  // namespace libdpm::comm
