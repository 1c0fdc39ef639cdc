#pragma once

#include <boost/intrusive/list.hpp>

#include "comm/data/buffer.hpp"
#include "comm/transport/packet.hpp"
#include "rte/base/error.hpp"

namespace libdpm::comm {

/// Lets an object be in one intrusive list for each Tag, and leave it without knowing which.
template <class Tag>
using Hook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                              boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <class Item, class Tag = Item>
using HookedList =
    boost::intrusive::list<Item, boost::intrusive::base_hook<Hook<Tag>>, boost::intrusive::constant_time_size<false>>;

class Worker;

/// A packet on its way out, or a large payload on its way in. The object stays where it is until shipped().
class Shipment : public Hook<Shipment> {
 public:
  /// The transport has let go of the buffer. `error` is null unless the peer's job ended first.
  virtual void shipped(const Error* error) = 0;

  Buffer buffer;
  Header header;
  std::uint8_t header_size = 0;
  /// The payload stays with the sender until the receiver fetches it.
  bool is_rendezvous = false;
  Worker* worker = nullptr;

 protected:
  ~Shipment() = default;
};

}  // namespace libdpm::comm
