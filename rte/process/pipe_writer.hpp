#pragma once

#include <string>

#include "rte/base/descriptor.hpp"
#include "rte/net/loop.hpp"

namespace libdpm::rte {

/// Feeds a pipe without ever blocking: a rank that does not read its input may be waiting for this loop to take its
/// output.
class PipeWriter {
 public:
  PipeWriter(Loop& loop, Descriptor pipe) : pipe_(make_nonblocking(std::move(pipe))), watch_(loop, pipe_.get()) {}

  /// A piece is at most PIPE_BUF, so it goes in whole or not at all. If nobody reads any more, it is dropped.
  /// The next piece must wait for `taken`.
  void write(std::string piece, Callback taken);

 private:
  Descriptor pipe_;
  Watch watch_;
};

}  // namespace libdpm::rte
