#pragma once

#include <memory>

#include "rte/net/framing.hpp"
#include "rte/net/stream.hpp"

namespace libdpm::rte {

/// A Stream of whole control messages. It takes only small ones until trust() is called.
class Channel {
 public:
  /// `received` gets one frame at a time, under the same rules as a Stream's.
  Channel(Loop& loop, Descriptor socket, Stream::Received received, Stream::Closed closed);
  ~Channel();

  /// Hands the channel to a new owner. The next frame goes to it, even if this is called from `received`.
  void redirect(Stream::Received received, Stream::Closed closed);

  /// The peer has shown a secret, or is the same user.
  void trust();

  void send(ByteView frame);
  /// As Stream::finish.
  void finish();
  /// For a socket that goes on with another protocol. The peer must have sent nothing since the last frame.
  Descriptor release();

  void attach(std::vector<Descriptor> descriptors) { stream_.attach(std::move(descriptors)); }
  void accept_attachments() { stream_.accept_attachments(); }
  std::vector<Descriptor> take_attachment() { return stream_.take_attachment(); }

  void drain() { stream_.drain(); }
  std::size_t backlog() const { return stream_.backlog(); }
  int socket() const { return stream_.socket(); }

 private:
  struct Inbox;
  std::shared_ptr<Inbox> inbox_;
  Stream stream_;
};

}  // namespace libdpm::rte
