// OpenPMIx 4.2 frees a rank's record twice if it cannot send its half of the handshake, which happens when the rank is
// killed at that moment. The server then hangs or crashes, with all of its other jobs. So in this program such a send
// succeeds, and the server learns of the loss from its next read, which it handles well.

#include <sys/socket.h>

#include <cerrno>

/// OpenPMIx calls send() only in handshakes, and with no flags. libdpm's own calls all have some.
extern "C" __attribute__((visibility("default"))) ssize_t send(int socket, const void* data, size_t size, int flags) {
  const ssize_t sent = sendto(socket, data, size, flags | MSG_NOSIGNAL, nullptr, 0);
  const bool is_peer_gone = sent < 0 && (errno == EPIPE || errno == ECONNRESET);
  return is_peer_gone && flags == 0 ? static_cast<ssize_t>(size) : sent;
}
