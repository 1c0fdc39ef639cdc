#pragma once

#include <functional>
#include <string>

#include "rte/base/descriptor.hpp"
#include "rte/net/loop.hpp"

namespace libdpm::rte {

/// Reads a pipe a piece at a time, each when asked. Nobody else may read the pipe, as it is made nonblocking.
class Tap {
 public:
  /// An empty piece is the last.
  using Drawn = std::function<void(std::string piece)>;

  /// Asks for the first piece.
  Tap(Loop& loop, Descriptor pipe, std::size_t piece_size, Drawn drawn);

  void draw();
  bool is_dry() const { return dry_; }

 private:
  Descriptor pipe_;
  Watch watch_;
  std::size_t piece_size_;
  Drawn drawn_;
  bool dry_ = false;
};

}  // namespace libdpm::rte
