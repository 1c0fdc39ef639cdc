#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "rte/base/bytes.hpp"
#include "rte/base/descriptor.hpp"
#include "rte/net/loop.hpp"

namespace libdpm::rte {

/// A connected socket on a Loop. Destroying it closes the socket and drops what is not yet written.
class Stream {
 public:
  using Received = std::function<void(ByteView)>;
  /// The last callback. The reason is a clause such as "the connection was closed".
  using Closed = std::function<void(const std::string& reason)>;

  /// An Error thrown by `received` closes the stream, with that error's cause as the reason.
  Stream(Loop& loop, Descriptor socket, Received received, Closed closed);
  Stream(const Stream&) = delete;
  ~Stream();

  /// Never blocks and never calls back. A failure shows as `closed`, after all that the peer sent has been received.
  void write(ByteView bytes);

  /// Stops calling back, and closes the socket once all is written, even if the Stream is destroyed first.
  void finish();

  /// Gives the socket up, and does nothing more. Whatever has not been written is dropped.
  Descriptor release();

  /// On a Unix socket: these descriptors reach the peer no later than the next write().
  void attach(std::vector<Descriptor> descriptors);
  /// Keeps the descriptors that the peer attaches from now on. Otherwise the kernel drops them.
  void accept_attachments();
  /// What the peer's oldest attach() held: less of it if this process was out of descriptors.
  std::vector<Descriptor> take_attachment();
  /// Receives now all that has already arrived. Not for use from this stream's own callbacks.
  void drain();

  /// How much the peer has yet to take.
  std::size_t backlog() const;
  int socket() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace libdpm::rte
