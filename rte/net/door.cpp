#include "rte/net/door.hpp"

#include "rte/base/error.hpp"
#include "rte/base/log.hpp"
#include "rte/base/secret.hpp"
#include "rte/base/settings.hpp"
#include "rte/net/socket.hpp"

namespace libdpm::rte {
namespace {

// A stranger may be a stopped or starved process of ours, so this is long; the limit on their number does the rest.
constexpr Seconds stranger_patience(60);

}  // namespace

Door::Door(Loop& loop, Knocked knocked)
    : loop_(loop), knocked_(std::move(knocked)), link_timeout_(settings::link_timeout.seconds()) {
  address_.host = this_host();
  address_.id = random_number();
  for (Interface& interface : chosen_interfaces()) address_.ips.push_back(std::move(interface.ip));

  // All addresses share one port, so a choice of one interface is the only one that a bind can enforce.
  const std::string choice = settings::interfaces.text();
  const bool one_interface = !choice.empty() && choice.find(',') == std::string::npos;
  if (one_interface) address_.ips.resize(1);
  Descriptor tcp = listen_on_tcp(one_interface ? address_.ips.front() : "");
  address_.tcp_port = tcp_port_of(tcp.get());

  Descriptor local = listen_locally(address_.socket_name());
  if (!local) fail(Failure::other, "the Unix socket {} is taken", address_.socket_name());
  for (Descriptor* socket : {&local, &tcp}) {
    listeners_.emplace_back(loop, std::move(*socket), [this](Descriptor newcomer) { receive(std::move(newcomer)); });
  }
}

void Door::receive(Descriptor socket) {
  if (strangers_.size() == stranger_limit) strangers_.pop_front();
  break_on_silence(socket.get(), link_timeout_);
  const auto stranger = strangers_.emplace(strangers_.end(), loop_);
  const auto knock = [this, stranger](ByteView frame) {
    std::unique_ptr<Channel> channel = std::move(stranger->channel);
    strangers_.erase(stranger);
    channel->redirect(nullptr, nullptr);
    knocked_(std::move(channel), frame);
  };
  const auto leave = [this, stranger](const std::string& reason) {
    trace("a stranger left: {}", reason);
    strangers_.erase(stranger);
  };
  stranger->channel = std::make_unique<Channel>(loop_, std::move(socket), knock, leave);
  stranger->patience.start(stranger_patience, [leave] { leave("it stayed silent"); });
  // Saying who we are first keeps a caller from showing its secret to the wrong process.
  stranger->channel->send(std::as_bytes(std::span(&address_.id, 1)));
}

}  // namespace libdpm::rte
