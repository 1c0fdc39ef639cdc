#pragma once

#include <functional>
#include <string>

#include "rte/base/descriptor.hpp"
#include "rte/net/loop.hpp"

namespace libdpm::rte {

/// Reads a pipe a piece at a time, each when asked. Nobody else may read the pipe, as it is made nonblocking.
class PipeReader {
 public:
  /// An empty piece is the last.
  using OnRead = std::function<void(std::string piece)>;

  /// Asks for the first piece.
  PipeReader(Loop& loop, Descriptor pipe, std::size_t piece_size, OnRead on_read);

  void read_next();
  bool is_at_end() const { return is_at_end_; }

 private:
  Descriptor pipe_;
  Watch watch_;
  std::size_t piece_size_;
  OnRead on_read_;
  bool is_at_end_ = false;
};

}  // namespace libdpm::rte
