#include "comm/transport/loopback.hpp"

#include <limits>

namespace libdpm::comm {
namespace {

class Loopback final : public Link, private Chore {
 public:
  explicit Loopback(Monitor& monitor)
      : Link({.largest_payload = std::numeric_limits<std::size_t>::max(), .fragment_size = 1 << 20}),
        monitor_(monitor) {}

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
    monitor_.schedule(*this);
  }

 private:
  void close() override { delete this; }

  void run() override {
    for (const auto& [header, payload] : std::exchange(packets_, {})) listener_->receive(*this, header, payload);
  }

  Monitor& monitor_;
  Listener* listener_ = nullptr;
  std::vector<std::pair<Header, Bytes>> packets_;
};

}  // namespace

LinkPtr open_loopback(Monitor& monitor) { return LinkPtr(new Loopback(monitor)); }

}  // namespace libdpm::comm
