// OpenPMIx 4.2's server hangs or crashes, with all of its jobs, when ranks die or descriptors run out at the wrong
// moment. The dpm program stands in for three of its system calls, so that it never sees those moments. Only that
// program links this file: in the library it would replace the calls of the user's program.

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <cerrno>

/// It frees a rank's record twice if it cannot send its half of the handshake. So such a send succeeds, and the server
/// learns of the loss from its next read, which it handles well.
///
/// OpenPMIx calls send() only in handshakes, and with no flags. libdpm's own calls all have some.
extern "C" __attribute__((visibility("default"))) ssize_t send(int socket, const void* data, size_t size, int flags) {
  const ssize_t sent = sendto(socket, data, size, flags | MSG_NOSIGNAL, nullptr, 0);
  const bool is_peer_gone = sent < 0 && (errno == EPIPE || errno == ECONNRESET);
  return is_peer_gone && flags == 0 ? static_cast<ssize_t>(size) : sent;
}

/// It ends a collective, such as MPI_Init's fence, in a callback that queues behind the sockets already found ready. If
/// one of those is a member that has died, it ends the collective again. So each wait finds one socket, and libevent
/// runs that callback before it waits again. The kernel takes ready sockets in turn, so none starves.
extern "C" __attribute__((visibility("default"))) int epoll_wait(int set, epoll_event* events, int, int timeout) {
  return epoll_pwait(set, events, 1, timeout, nullptr);
}

/// The linker sends the dpm program's own calls here (--wrap), so the one above serves only OpenPMIx's libevent.
extern "C" int __wrap_epoll_wait(int set, epoll_event* events, int most, int timeout) {
  return epoll_pwait(set, events, most, timeout, nullptr);
}

/// It stops listening for good if it once has no descriptor for a connection. So this waits for one: the manager starts
/// no job unless it has room, and only a burst of requests takes that away for a moment. libdpm itself calls accept4().
extern "C" __attribute__((visibility("default"))) int accept(int socket, sockaddr* address, socklen_t* size) {
  constexpr int pause_milliseconds = 20;
  for (int pauses = 0;; ++pauses) {
    const int connection = accept4(socket, address, size, 0);
    if (connection >= 0 || (errno != EMFILE && errno != ENFILE) || pauses == 500) return connection;
    poll(nullptr, 0, pause_milliseconds);
  }
}
