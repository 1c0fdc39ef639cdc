#pragma once

// Frames on a byte stream, without I/O. Each direction opens with "dpm" and the wire protocol's version in one byte.
// Then come frames: a 32-bit little-endian length, and that many bytes.

#include <cstdint>
#include <optional>

#include "rte/base/bytes.hpp"

namespace libdpm::rte {

inline constexpr std::uint8_t wire_version = 2;

/// The largest frame from a peer that has yet to show a secret.
inline constexpr std::size_t stranger_frame_limit = 4 << 10;
/// The largest frame of all. Linux gives a program 2 MiB for arguments and environment; a member takes 100 bytes.
inline constexpr std::size_t frame_limit = 64 << 20;

/// What each direction opens with.
ByteView wire_greeting();

/// Whether a FrameReader's error is that the peer speaks another version.
bool is_version_mismatch(std::string_view cause);

/// What to write for this frame. Throws an Error if it is over frame_limit.
Bytes wrap_frame(ByteView frame);

class FrameReader {
 public:
  explicit FrameReader(std::size_t limit) : limit_(limit) {}

  void set_limit(std::size_t limit) { limit_ = limit; }
  void feed(ByteView bytes);

  /// The next whole frame, valid until the next feed(). Throws an Error as soon as the stream shows another protocol,
  /// another version or a length over the limit.
  std::optional<ByteView> next();

 private:
  std::size_t limit_;
  Bytes buffer_;
  std::size_t consumed_ = 0;
  bool greeted_ = false;
};

}  // namespace libdpm::rte
