#include "rte/net/acceptor.hpp"

#include "rte/base/error.hpp"
#include "rte/base/log.hpp"
#include "rte/base/secret.hpp"
#include "rte/base/settings.hpp"
#include "rte/net/socket.hpp"

namespace libdpm::rte {
namespace {

// An unverified caller may be a stopped or starved process of ours, so this is long; the limit on their number does the
// rest.
constexpr Seconds caller_patience(60);
// While others wait. A caller of ours that is slower than this calls again.
constexpr std::chrono::milliseconds crowded_patience(250);

}  // namespace

Acceptor::Acceptor(Loop& loop, Admit knocked, std::function<bool()> has_room)
    : loop_(loop),
      knocked_(std::move(knocked)),
      has_room_(std::move(has_room)),
      link_timeout_(settings::link_timeout.seconds()) {
  address_.host = this_host();
  address_.id = random_number();
  for (Interface& interface : chosen_interfaces()) address_.ips.push_back(std::move(interface.ip));

  // All addresses share one port, so a choice of one interface is the only one that a bind can enforce.
  const std::string choice = settings::interfaces.text();
  const bool one_interface = !choice.empty() && choice.find(',') == std::string::npos;
  if (one_interface) {
    address_.ips.resize(1);
    bound_ip_ = address_.ips.front();
  }
  address_ = listen_also("", 0);

  Descriptor local = listen_locally(address_.socket_name());
  if (!local) fail(Failure::other, "the Unix socket {} is taken", address_.socket_name());
  listen({}, std::move(local));
}

Address Acceptor::listen_also(const std::string& ip, std::uint16_t port) {
  Descriptor socket = listen_on_tcp(ip.empty() ? bound_ip_ : ip, port);
  Address further = address_;
  further.tcp_port = tcp_port_of(socket.get());
  if (!ip.empty() && ip != "0.0.0.0" && ip != "::") further.ips = {ip};
  listen({further.ips, further.tcp_port}, std::move(socket));
  return further;
}

void Acceptor::stop_listening(const Address& further) { listeners_.erase({further.ips, further.tcp_port}); }

void Acceptor::listen(Place place, Descriptor socket) {
  listeners_.try_emplace(
      std::move(place), loop_, std::move(socket), [this](Descriptor newcomer) { receive(std::move(newcomer)); },
      [this] { return make_room(); });
}

bool Acceptor::make_room() {
  const auto has_room = [this] { return unverified_.size() < caller_limit && (!has_room_ || has_room_()); };
  if (has_room()) return true;
  if (has_unverified() && Clock::now() - unverified_.front().arrival > crowded_patience) unverified_.pop_front();
  return has_room();
}

void Acceptor::receive(Descriptor socket) {
  break_on_silence(socket.get(), link_timeout_);
  const auto caller = unverified_.emplace(unverified_.end(), loop_);
  const auto knock = [this, caller](ByteView frame) {
    std::unique_ptr<Channel> channel = std::move(caller->channel);
    unverified_.erase(caller);
    channel->redirect(nullptr, nullptr);
    knocked_(std::move(channel), frame);
  };
  const auto leave = [this, caller](const std::string& reason) {
    trace("an unverified caller left: {}", reason);
    // It has shown no secret, so it must not fail a call here. But this may be the client that the program waits for.
    if (is_version_mismatch(reason) && !std::exchange(has_reported_version_, true))
      report("a caller is refused: " + reason);
    unverified_.erase(caller);
  };
  caller->channel = std::make_unique<Channel>(loop_, std::move(socket), knock, leave);
  caller->patience.start(caller_patience, [leave] { leave("it stayed silent"); });
  // Saying who we are first keeps a caller from showing its secret to the wrong process.
  caller->channel->send(std::as_bytes(std::span(&address_.id, 1)));
}

}  // namespace libdpm::rte
