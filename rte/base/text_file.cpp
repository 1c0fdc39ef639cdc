#include "rte/base/text_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "rte/base/descriptor.hpp"
#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::rte {

std::string read_text_file(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts {};
  if (!file || ::fstat(file.get(), &facts) != 0) fail_system(Failure::spawn, "read " + quote(path));
  if (!S_ISREG(facts.st_mode)) fail(Failure::spawn, "{} is not a regular file", quote(path));
  if (std::cmp_greater(facts.st_size, text_file_limit)) {
    fail(Failure::spawn, "{} is over the limit of {} MiB", quote(path), text_file_limit >> 20);
  }
  std::string text(facts.st_size, '\0');
  const ssize_t size = ::read(file.get(), text.data(), text.size());
  if (size < 0) fail_system(Failure::spawn, "read " + quote(path));
  text.resize(size);
  return text;
}

void for_each_line(std::string_view text, const std::function<void(std::string_view)>& visit) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (text.find('\0') != std::string_view::npos) fail(Failure::spawn, "it is not plain text; save it as UTF-8");
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trim(text.substr(0, end));
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    if (line.empty() || line.starts_with('#')) continue;
    try {
      visit(line);
    } catch (const Error& error) {
      fail(error.failure(), "line {}: {}", number, error.what());
    }
  }
}

}  // namespace libdpm::rte
