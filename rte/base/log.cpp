#include "rte/base/log.hpp"

#include <unistd.h>

#include <ctime>

#include "rte/base/settings.hpp"

namespace libdpm::rte {
namespace {

bool tracing = false;

// Never destroyed: the helper thread may still report while the process exits.
std::string& signature() {
  static auto* text = new std::string;
  return *text;
}

}  // namespace

void start_log(std::string author) {
  signature() = std::move(author) + ": ";
  tracing = settings::log.is_on();
}

bool is_tracing() { return tracing; }

void report(std::string_view line) {
  const std::string whole = fmt::format("libdpm: {}{}\n", signature(), line);
  [[maybe_unused]] const auto written = ::write(STDERR_FILENO, whole.data(), whole.size());
}

void write_trace(fmt::string_view format, fmt::format_args arguments) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  std::tm time{};
  gmtime_r(&now.tv_sec, &time);
  report(fmt::format("{:02}:{:02}:{:02}.{:06} {}", time.tm_hour, time.tm_min, time.tm_sec, now.tv_nsec / 1000,
                     fmt::vformat(format, arguments)));
}

}  // namespace libdpm::rte
