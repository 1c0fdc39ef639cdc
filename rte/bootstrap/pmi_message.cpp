#include "rte/bootstrap/pmi_message.hpp"

#include <algorithm>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

constexpr std::size_t length_digits = 6;

void add_field(PmiMessage& message, std::string_view field) {
  const std::size_t equals = field.find('=');
  if (equals == std::string_view::npos) fail(Failure::other, "{} is not key=value", quote(field));
  const std::string_view key = field.substr(0, equals);
  const std::string_view value = field.substr(equals + 1);
  if (!message.command.empty()) return void(message.fields.emplace_back(key, value));
  if ((key != "cmd" && key != "mcmd") || value.empty()) fail(Failure::other, "{} is not a command", quote(field));
  message.command = value;
}

PmiMessage parse_line(std::string_view line) {
  PmiMessage message;
  while (!line.empty()) {
    // A value comes last, and may hold spaces.
    const std::size_t end = line.starts_with("value=") ? line.size() : std::min(line.find(' '), line.size());
    if (end > 0) add_field(message, line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return message;
}

PmiMessage parse_block(std::string_view block) {
  PmiMessage message;
  for (const std::string_view line : split(block, '\n')) add_field(message, line);
  return message;
}

PmiMessage parse_body(std::string_view body) {
  PmiMessage message{.version = 2};
  std::string field;
  for (std::size_t at = 0; at < body.size(); ++at) {
    if (body.substr(at).starts_with(";;")) {
      field += body[at++];
    } else if (body[at] == ';') {
      add_field(message, std::exchange(field, {}));
    } else {
      field += body[at];
    }
  }
  if (!field.empty() || message.command.empty()) fail(Failure::other, "{} does not end with a field", quote(body));
  return message;
}

std::string with_semicolons_doubled(std::string_view text) {
  std::string escaped;
  for (const char character : text) escaped.append(character == ';' ? 2 : 1, character);
  return escaped;
}

}  // namespace

const std::string* PmiMessage::find(std::string_view key) const {
  const auto field = std::find_if(fields.begin(), fields.end(), [&](const auto& one) { return one.first == key; });
  return field == fields.end() ? nullptr : &field->second;
}

const std::string& PmiMessage::text(std::string_view key) const {
  const std::string* value = find(key);
  if (value == nullptr) fail(Failure::other, "{} lacks the field {}", quote(command), key);
  return *value;
}

int PmiMessage::number(std::string_view key) const {
  const auto value = parse_integer<int>(text(key));
  if (!value) fail(Failure::other, "the field {} of {} is {}, not a number", key, quote(command), quote(text(key)));
  return *value;
}

std::string PmiMessage::to_wire() const {
  const char separator = version == 1 ? ' ' : ';';
  std::string body = "cmd=" + command;
  for (const auto& [key, value] : fields) {
    if (!value.empty()) body += separator + key + '=' + (version == 1 ? value : with_semicolons_doubled(value));
  }
  return version == 1 ? body + '\n' : fmt::format("{:<{}}{};", body.size() + 1, length_digits, body);
}

void PmiReader::feed(std::string_view bytes) {
  buffer_.erase(0, std::exchange(consumed_, 0));
  if (buffer_.size() > pmi_message_limit) fail(Failure::other, "a message is over {} bytes", pmi_message_limit);
  buffer_ += bytes;
}

std::optional<PmiMessage> PmiReader::next() {
  const std::string_view rest = std::string_view(buffer_).substr(consumed_);
  if (rest.starts_with("cmd=")) {
    if (const auto line = take_until("\n")) return parse_line(*line);
  } else if (rest.starts_with("mcmd=")) {
    if (const auto block = take_until("\nendcmd\n")) return parse_block(*block);
  } else if (const auto body = take_counted()) {
    return parse_body(*body);
  }
  return {};
}

std::optional<std::string_view> PmiReader::take_until(std::string_view terminator) {
  const std::size_t end = buffer_.find(terminator, consumed_);
  if (end == std::string::npos) return {};
  const std::size_t start = std::exchange(consumed_, end + terminator.size());
  return std::string_view(buffer_).substr(start, end - start);
}

std::optional<std::string_view> PmiReader::take_counted() {
  const std::string_view rest = std::string_view(buffer_).substr(consumed_);
  if (rest.size() < length_digits) return {};
  const auto length = parse_integer<std::size_t>(trim(rest.substr(0, length_digits)));
  if (!length) fail(Failure::other, "{} is not a PMI message", quote(rest));
  if (*length > pmi_message_limit) fail(Failure::other, "a message is over {} bytes", pmi_message_limit);
  if (rest.size() < length_digits + *length) return {};
  consumed_ += length_digits + *length;
  return rest.substr(length_digits, *length);
}

}  // namespace libdpm::rte
