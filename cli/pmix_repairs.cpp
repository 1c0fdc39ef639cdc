// OpenPMIx 4.2's server frees memory twice when ranks die at the wrong moment, and then hangs or crashes with all of
// its other jobs. This program stands in for two of its system calls, so that it never sees those moments.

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
