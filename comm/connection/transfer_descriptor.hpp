#pragma once

#include "comm/data/buffer.hpp"
#include "comm/transport/hooks.hpp"
#include "comm/transport/packet.hpp"
#include "rte/base/error.hpp"

namespace libdpm::comm {

/// A packet on its way out, or a rendezvous payload on its way in. The object stays where it is until transferred().
class TransferDescriptor : public Hook<TransferDescriptor> {
 public:
  /// The Connection has let go of it and its buffer. `error` is null unless the peer's job has ended first, or this
  /// process could not open a link.
  virtual void transferred(const Error* error) = 0;

  Buffer buffer;
  /// The sender fills in the kind, the tag, the traffic class, and the route if it sets that flag.
  Header header;
  /// The payload stays with the sender until the receiver fetches it.
  bool is_rendezvous = false;
  bool was_withdrawn = false;

 protected:
  ~TransferDescriptor() = default;

 private:
  friend class Connection;

  /// Of a rendezvous payload: how much the receiver takes, and how much of that has travelled in fragments.
  std::size_t wanted_ = 0;
  std::size_t moved_ = 0;
  /// The transport is fetching it.
  bool has_pending_get_ = false;
};

}  // namespace libdpm::comm
