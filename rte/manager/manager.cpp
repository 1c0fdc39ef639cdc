#include "rte/manager/manager.hpp"

#include <fcntl.h>

#include <algorithm>
#include <csignal>
#include <list>

#include "rte/base/log.hpp"
#include "rte/manager/client.hpp"
#include "rte/net/channel.hpp"
#include "rte/net/listener.hpp"
#include "rte/net/socket.hpp"
#include "rte/system/limits.hpp"

namespace libdpm::rte {
namespace {

/// A client on this host.
class Connection {
 public:
  /// `changed` is posted when the client has gone, or has dismissed the manager.
  Connection(Tree& tree, Descriptor socket, const Callback& changed)
      : channel_(
            tree.loop, std::move(socket),
            [this, &tree, changed](ByteView frame) {
              client_.value().receive(frame);
              if (!needs_manager()) tree.loop.post(changed);
            },
            [this, &tree, changed](const std::string&) {
              client_.reset();
              tree.loop.post(changed);
            }),
        client_(
            std::in_place, tree, [this](const ManagerNotice& notice) { channel_.send(to_frame(notice)); },
            [this] { return channel_.take_attachment(); }) {
    channel_.trust();
    channel_.accept_attachments();
  }

  bool has_gone() const { return !client_; }
  bool needs_manager() const { return client_ && !client_->has_dismissed_manager(); }
  /// The connection is to close only when this process exits.
  void linger() { fcntl(channel_.socket(), F_DUPFD_CLOEXEC, 0); }

 private:
  Channel channel_;
  std::optional<Client> client_;
};

class Manager {
 public:
  Manager(Loop& loop, JobId tree, Descriptor listener)
      : tree_(loop, tree, [this] { review(); }),
        signals_(loop, {SIGTERM, SIGINT, SIGHUP}, [this](int number) { shut_down(number); }),
        listener_(std::in_place, loop, std::move(listener), [this](Descriptor socket) { admit(std::move(socket)); }) {}

 private:
  void admit(Descriptor socket) {
    try {
      if (is_same_user(socket.get())) clients_.emplace_back(tree_, std::move(socket), [this] { review(); });
    } catch (const Error& error) {
      report(error.what());
    }
    review();
  }

  void review() {
    clients_.remove_if([](const Connection& client) { return client.has_gone(); });
    const bool needed = listener_ && std::ranges::any_of(clients_, &Connection::needs_manager);
    if (needed || !tree_.jobs().empty()) return;
    // A client that is still in the socket's queue sees it close, and starts the next manager.
    listener_.reset();
    for (Connection& client : clients_) client.linger();
    tree_.loop.stop();
  }

  void shut_down(int signal) {
    tree_.is_closing = true;
    listener_.reset();
    for (const auto& [id, job] : tree_.jobs())
      job->fail(fmt::format("its process manager got signal {}", signal), 128 + signal);
    review();
  }

  Tree tree_;
  std::list<Connection> clients_;
  Signals signals_;
  std::optional<Listener> listener_;
};

}  // namespace

void manage(JobId tree, Descriptor listener) {
  start_log("manager of " + to_string(tree));
  raise_descriptor_limit();  // each rank takes a few, and gets its parent's limit back
  apply_binding({});
  std::signal(SIGPIPE, SIG_IGN);
  Loop loop;
  Manager manager(loop, tree, std::move(listener));
  trace("running as process {}", getpid());
  loop.run();
}

}  // namespace libdpm::rte
