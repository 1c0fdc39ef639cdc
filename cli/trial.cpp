#include "cli/trial.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "rte/base/text.hpp"
#include "rte/job/job_status.hpp"
#include "rte/process/process.hpp"
#include "rte/remote/launcher_process.hpp"
#include "rte/system/limits.hpp"

namespace libdpm::cli {
namespace {

constexpr Seconds time_limit(30);
constexpr std::size_t output_limit = 64 << 10;
/// Starts the lines that the probe prints for us.
constexpr std::string_view fact_mark = "probe: ";

}  // namespace

Trial::Trial(const std::vector<std::string>& command, const rte::Environment& environment) {
  const rte::Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const rte::Descriptor log(memfd_create("output", MFD_CLOEXEC));
  if (!nothing || !log) fail_system(Failure::other, "open a file for the output");
  fcntl(log.get(), F_SETFL, O_APPEND);

  rte::Loop loop;
  rte::Reaper reaper(loop);
  rte::ProcessGroup group(reaper);
  rte::Timer deadline(loop);
  group.start(
      {command.front(), command, environment, "/", {nothing.get(), log.get(), log.get()}, {}, rte::descriptor_limit()},
      [&](int wait_status) {
        if (wait_status != 0) bad_end_ = rte::describe_wait_status(wait_status);
        loop.stop();
      });
  deadline.start(time_limit, [&] {
    bad_end_ = fmt::format("hung for {} s", time_limit.count());
    loop.stop();
  });
  loop.run();

  output_.resize(output_limit);
  output_.resize(std::max<ssize_t>(pread(log.get(), output_.data(), output_.size(), 0), 0));
}

std::optional<std::string> Trial::after(std::string_view words) const {
  const std::size_t place = output_.find(words);
  if (place == std::string::npos) return {};
  const std::size_t start = place + words.size();
  return output_.substr(start, output_.find('\n', start) - start);
}

std::string Trial::fact(std::string_view word) const {
  const std::optional<std::string> rest = after(fmt::format("{}{} ", fact_mark, word));
  if (!rest) explain();
  return *rest;
}

void Trial::require_success() const {
  if (!bad_end_.empty()) explain();
}

void Trial::explain() const {
  std::string complaints;
  for (const std::string_view line : rte::split(output_, '\n')) {
    if (!line.starts_with(fact_mark)) complaints.append(line).push_back('\n');
  }
  const std::string gist = rte::gist_of(complaints);
  fail(Failure::other, "the test program {}{}{}", bad_end_.empty() ? "stopped early" : bad_end_,
       gist.empty() ? "" : ": ", gist);
}

}  // namespace libdpm::cli
