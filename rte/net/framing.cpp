#include "rte/net/framing.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "rte/base/error.hpp"

namespace libdpm::rte {
namespace {

constexpr char greeting[] = {'d', 'p', 'm', wire_version};
constexpr std::string_view version_mismatch = "the peer speaks version";
using Length = std::uint32_t;

void check_length(std::size_t length, std::size_t limit) {
  if (length > limit) fail(Failure::other, "a control message of {} bytes is over the limit of {}", length, limit);
}

void check_greeting(ByteView bytes) {
  if (!text_of(bytes).starts_with("dpm")) fail(Failure::other, "the peer does not speak libdpm's wire protocol");
  const auto version = std::to_integer<std::uint8_t>(bytes[3]);
  if (version == wire_version) return;
  fail(Failure::other, "{} {} of libdpm's wire protocol, and this process version {}", version_mismatch, version,
       wire_version);
}

}  // namespace

ByteView wire_greeting() { return std::as_bytes(std::span(greeting)); }

bool is_version_mismatch(std::string_view cause) { return cause.starts_with(version_mismatch); }

Bytes wrap_frame(ByteView frame) {
  check_length(frame.size(), frame_limit);
  const Length length = frame.size();
  Bytes bytes(sizeof length + frame.size());
  std::memcpy(bytes.data(), &length, sizeof length);
  std::copy(frame.begin(), frame.end(), bytes.data() + sizeof length);
  return bytes;
}

void FrameReader::feed(ByteView bytes) {
  buffer_.erase(buffer_.begin(), buffer_.begin() + std::exchange(consumed_, 0));
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
}

std::optional<ByteView> FrameReader::next() {
  if (!greeted_) {
    if (buffer_.size() < sizeof greeting) return {};
    check_greeting(buffer_);
    greeted_ = true;
    consumed_ = sizeof greeting;
  }
  const ByteView rest = ByteView(buffer_).subspan(consumed_);
  Length length = 0;
  if (rest.size() < sizeof length) return {};
  std::memcpy(&length, rest.data(), sizeof length);
  check_length(length, limit_);
  if (rest.size() - sizeof length < length) return {};
  consumed_ += sizeof length + length;
  return rest.subspan(sizeof length, length);
}

}  // namespace libdpm::rte
