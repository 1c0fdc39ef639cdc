#pragma once

// The two wire formats of PMI. Version 1 is lines of `cmd=NAME key=value ...`; version 2 is six characters of length
// and `cmd=NAME;key=value;...;`.

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace libdpm::rte {

/// The limits that MPICH's and Slurm's clients are compiled with.
inline constexpr std::size_t pmi_key_limit = 64;
inline constexpr std::size_t pmi_value_limit = 1024;
inline constexpr std::size_t pmi_message_limit = 64 << 10;

struct PmiMessage {
  using Fields = std::vector<std::pair<std::string, std::string>>;

  int version = 1;
  std::string command;
  /// In order, since keys may repeat.
  Fields fields;

  const std::string* find(std::string_view key) const;
  /// These two throw an Error if the field is missing, or is not a number.
  const std::string& text(std::string_view key) const;
  int number(std::string_view key) const;

  /// Leaves out empty values, which clients misread.
  std::string to_wire() const;
};

class PmiReader {
 public:
  /// Throws an Error if too much is waiting to be read.
  void feed(std::string_view bytes);

  /// The next whole message. A version 1 block from `mcmd=NAME` to `endcmd` is one message.
  /// Throws an Error as soon as the stream is seen to be malformed.
  std::optional<PmiMessage> next();

 private:
  std::optional<std::string_view> take_until(std::string_view terminator);
  std::optional<std::string_view> take_counted();

  std::string buffer_;
  std::size_t consumed_ = 0;
};

}  // namespace libdpm::rte
