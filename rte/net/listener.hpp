#pragma once

#include <functional>

#include "rte/base/descriptor.hpp"
#include "rte/net/loop.hpp"

namespace libdpm::rte {

/// Accepts connections on a listening socket. While descriptors are used up, they wait in the kernel's queue.
class Listener {
 public:
  /// They also wait there for as long as `has_room`, if it is given, says no.
  Listener(Loop& loop, Descriptor socket, std::function<void(Descriptor)> accepted,
           std::function<bool()> has_room = nullptr);

 private:
  void await_connection();
  void accept();

  Descriptor socket_;
  Watch watch_;
  Timer pause_;
  std::function<void(Descriptor)> accepted_;
  std::function<bool()> has_room_;
};

}  // namespace libdpm::rte
