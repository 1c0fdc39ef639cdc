#pragma once

// Control messages to and from bytes, through cereal. A message lists its fields in
// `void serialize(auto& archive) { archive(a, b); }`, which needs no include. This header is slow to compile:
// include it from source files only.

#include <cereal/cereal.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include <bit>
#include <cstring>

#include "rte/base/bytes.hpp"
#include "rte/base/error.hpp"

namespace libdpm::rte {

static_assert(std::endian::native == std::endian::little, "the wire protocol is little-endian");

/// cereal's own binary archives go through iostreams and believe any length that they read. These work on memory,
/// and refuse a length that the rest of the message cannot hold.
class Encoder : public cereal::OutputArchive<Encoder, cereal::AllowEmptyClassElision> {
 public:
  explicit Encoder(Bytes& output) : OutputArchive(this), output_(output) {}

  void put(const void* data, std::size_t size) {
    const std::size_t end = output_.size();
    output_.resize(end + size);
    if (size > 0) std::memcpy(output_.data() + end, data, size);
  }

 private:
  Bytes& output_;
};

class Decoder : public cereal::InputArchive<Decoder, cereal::AllowEmptyClassElision> {
 public:
  explicit Decoder(ByteView input) : InputArchive(this), input_(input) {}

  void require(std::size_t size) const {
    if (size > input_.size()) throw cereal::Exception("it is cut short");
  }

  void take(void* data, std::size_t size) {
    require(size);
    if (size > 0) std::memcpy(data, input_.data(), size);
    input_ = input_.subspan(size);
  }

 private:
  ByteView input_;
};

template <class T>
requires std::is_arithmetic_v<T>
void save(Encoder& encoder, const T& value) { encoder.put(&value, sizeof value); }

template <class T>
requires std::is_arithmetic_v<T>
void load(Decoder& decoder, T& value) {
  std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> stored;
  decoder.take(&stored, sizeof stored);
  value = static_cast<T>(stored);
}

template <class T>
void save(Encoder& encoder, const cereal::SizeTag<T>& tag) {
  encoder(static_cast<std::uint64_t>(tag.size));
}

template <class T>
void load(Decoder& decoder, cereal::SizeTag<T>& tag) {
  decoder(tag.size);
  decoder.require(tag.size);
}

template <class T>
void save(Encoder& encoder, const cereal::BinaryData<T>& block) {
  encoder.put(block.data, block.size);
}

template <class T>
void load(Decoder& decoder, cereal::BinaryData<T>& block) {
  decoder.take(block.data, block.size);
}

template <class Archive, class T>
requires std::is_same_v<Archive, Encoder> || std::is_same_v<Archive, Decoder>
void serialize(Archive& archive, cereal::NameValuePair<T>& named) { archive(named.value); }

template <class Message>
Bytes encode(const Message& message) {
  Bytes bytes;
  Encoder encoder(bytes);
  encoder(message);
  return bytes;
}

/// Throws an Error if the bytes are not a Message. Whether the fields' values make sense is the caller's to check.
template <class Message>
Message decode(ByteView bytes) {
  try {
    Message message{};
    Decoder decoder(bytes);
    decoder(message);
    return message;
  } catch (const cereal::Exception& problem) {
    fail(Failure::other, "malformed control message: {}", problem.what());
  }
}

}  // namespace libdpm::rte

CEREAL_SETUP_ARCHIVE_TRAITS(libdpm::rte::Decoder, libdpm::rte::Encoder)
