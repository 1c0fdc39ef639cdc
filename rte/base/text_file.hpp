#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace libdpm::rte {

/// The largest host file or file of keys: 64 bytes for each of the most hosts that a list may have.
inline constexpr std::size_t text_file_limit = 16 << 20;

/// Throws Error(Failure::spawn) unless it is a regular file within the limit.
std::string read_text_file(const std::string& path);

/// Visits each line that is neither blank nor a # comment, trimmed. Any system's line ends will do, and so will a
/// byte order mark. An Error from `visit` gets the line's number.
void for_each_line(std::string_view text, const std::function<void(std::string_view)>& visit);

}  // namespace libdpm::rte
