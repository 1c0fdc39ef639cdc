#include "rte/bootstrap/server.hpp"

#include <sys/socket.h>

#include <cstring>
#include <list>

#include "rte/base/libc.hpp"
#include "rte/net/listener.hpp"
#include "rte/net/socket.hpp"
#include "rte/net/stream.hpp"
#include "rte/process/process.hpp"

namespace libdpm::rte {
namespace {

constexpr const char* loopback = "127.0.0.1";
/// Requests and replies go in lock step, so only a rank that has stopped reading comes near this.
constexpr std::size_t backlog_limit = 128 << 20;
/// Beyond two for each rank.
constexpr std::size_t spare_connections = 64;

void pass_credentials(int socket, int on) { setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &on, sizeof on); }

/// Who wrote the next byte, which stays unread. Zero if there is none.
pid_t next_writer(int socket) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(ucred))];
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  if (recvmsg(socket, &message, MSG_PEEK | MSG_DONTWAIT) <= 0 || CMSG_FIRSTHDR(&message) == nullptr) return 0;
  ucred writer{};
  std::memcpy(&writer, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof writer);
  return writer.pid;
}

std::pair<Descriptor, Descriptor> open_socket_pair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) fail_system(Failure::spawn, "open a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

class ProtocolServer final : public BootstrapServer, Wire {
 public:
  ProtocolServer(Loop& loop, ProtocolFactory make_protocol, JobModel& job, JobControl& control,
                 std::function<void(const Error&)> broken)
      : loop_(loop), control_(control), broken_(std::move(broken)), protocol_(make_protocol({job, control, *this})) {
    if (protocol_->ranks_inherit_sockets()) return;
    Descriptor socket = listen_on_tcp(loopback);
    port_ = tcp_port_of(socket.get());
    listener_.emplace(loop, std::move(socket), [this, limit = 2 * job.size() + spare_connections](Descriptor accepted) {
      if (streams_.size() < limit) open(std::move(accepted), {});
    });
  }

  Descriptor admit(int rank, Environment& environment) override {
    for (auto& [name, value] : protocol_->variables(rank, listener_ ? port_ : inherited_socket))
      environment[name] = value;
    if (listener_) return {};
    auto [own, inherited] = open_socket_pair();
    pass_credentials(own.get(), 1);
    Awaited& first_words = ranks_[rank];
    first_words.descriptor = std::move(own);
    first_words.watch.emplace(loop_, first_words.descriptor.get()).when_readable([this, rank] {
      drive([&] { meet(rank); });
    });
    return std::move(inherited);
  }

  Descriptor readmit(int rank) override {
    if (listener_) return {};
    auto [own, handed_over] = open_socket_pair();
    ranks_.erase(rank);
    open(std::move(own), rank);
    return std::move(handed_over);
  }

 private:
  struct Awaited {
    Descriptor descriptor;
    std::optional<Watch> watch;
  };

  /// A wrapper script keeps the inherited socket open after the rank behind it has died. So that process is watched.
  void meet(int rank) {
    Awaited& awaited = ranks_.at(rank);
    awaited.watch.reset();
    Descriptor socket = std::move(awaited.descriptor);
    const pid_t speaker = next_writer(socket.get());
    pass_credentials(socket.get(), 0);
    open(std::move(socket), rank);
    if (speaker == 0 || is_own_child(speaker)) return;
    awaited.descriptor = Descriptor(open_process_descriptor(speaker));
    if (!awaited.descriptor) return;
    awaited.watch.emplace(loop_, awaited.descriptor.get()).when_readable([this, rank] { control_.lost(rank); });
  }

  void drive(const Callback& step) {
    try {
      if (broken_) step();
    } catch (const Error& error) {
      if (broken_) std::exchange(broken_, nullptr)(error);
    }
  }

  void open(Descriptor socket, std::optional<int> rank) {
    const Link link{++links_opened_};
    const auto received = [this, link](ByteView bytes) { drive([&] { protocol_->received(link, text_of(bytes)); }); };
    const auto closed = [this, link](const std::string&) {
      streams_.erase(link);
      drive([&] { protocol_->closed(link); });
    };
    drive([&] {
      streams_.try_emplace(link, loop_, std::move(socket), received, closed);
      protocol_->opened(link, rank);
    });
  }

  void send(Link link, std::string_view bytes) override {
    const auto stream = streams_.find(link);
    if (stream == streams_.end()) return;
    if (stream->second.backlog() > backlog_limit) fail(Failure::other, "it does not read its replies");
    stream->second.write(bytes_of(bytes));
  }

  void call_back(int rank, std::uint16_t port, std::string bytes) override {
    const auto call = calls_.emplace(calls_.end());
    call->descriptor = start_tcp_connect(loopback, port);
    call->watch.emplace(loop_, call->descriptor.get()).when_writable([this, call, rank, bytes = std::move(bytes)] {
      Descriptor socket = std::move(call->descriptor);
      calls_.erase(call);
      drive([&] { deliver(rank, std::move(socket), bytes); });
    });
  }

  void deliver(int rank, Descriptor socket, std::string_view bytes) {
    if (const int problem = connect_error(socket.get())) {
      fail(Failure::other, "cannot call rank {} back at the port that it named: {}", rank, system_message(problem));
    }
    Stream stream(loop_, std::move(socket), nullptr, nullptr);
    stream.write(bytes_of(bytes));
    stream.finish();
  }

  Loop& loop_;
  JobControl& control_;
  /// Empty once it has been called.
  std::function<void(const Error&)> broken_;
  std::unique_ptr<BootstrapProtocol> protocol_;
  std::optional<Listener> listener_;
  std::uint16_t port_ = 0;
  std::uint64_t links_opened_ = 0;
  std::map<Link, Stream> streams_;
  /// Each rank's socket until it speaks, and then its process.
  std::map<int, Awaited> ranks_;
  std::list<Awaited> calls_;
};

}  // namespace

std::unique_ptr<BootstrapServer> serve_protocol(Loop& loop, ProtocolFactory make_protocol, JobModel& job,
                                                JobControl& control, std::function<void(const Error&)> broken) {
  return std::make_unique<ProtocolServer>(loop, make_protocol, job, control, std::move(broken));
}

}  // namespace libdpm::rte
