// dpm ps and dpm kill.

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "cli/commands.hpp"
#include "cli/display.hpp"
#include "cli/json.hpp"
#include "rte/base/libc.hpp"
#include "rte/base/text.hpp"
#include "rte/job/job_status.hpp"

namespace libdpm::cli {
namespace {

std::string describe_activity(const rte::SeenJob& job, const rte::SeenRank& rank) {
  if (rank.wait_status) return rte::describe_wait_status(*rank.wait_status);
  if (job.is_parked && !rank.is_starting) return "parked";
  std::string calls;
  for (const rte::WaitingCall& call : rank.report.calls)
    calls += fmt::format("{}{} ({:.0f} s)", calls.empty() ? "" : ", ", as_word(call.name), call.seconds);
  return calls.empty() ? std::string(rte::state_of(rank)) : calls;
}

std::string describe_port(const rte::PortReport& port) {
  std::string line = "port " + as_word(port.name);
  if (port.accepts > 0) line += fmt::format(", {} accepting", port.accepts);
  if (port.connects > 0) line += fmt::format(", {} connecting", port.connects);
  return line;
}

class JobTable {
 public:
  explicit JobTable(const rte::Survey& survey) : jobs_(survey.jobs) {
    for (const auto& [id, job] : jobs_) {
      if (job.parent) children_.emplace(job.parent->job, id);
    }
    for (const auto& [id, job] : jobs_) {
      if (!job.parent || !jobs_.contains(job.parent->job)) add_tree(id, 0);
    }
  }

  const std::vector<Row>& rows() const { return rows_; }

 private:
  void add_tree(JobId id, std::size_t depth) {
    const rte::SeenJob& job = jobs_.at(id);
    std::string label = std::string(2 * depth, ' ') + to_string(id);
    for (const auto& [number, rank] : job.ranks) {
      rows_.push_back({std::exchange(label, {}),
                       fmt::format("{}/{}", number, job.size > 0 ? std::to_string(job.size) : "?"), as_word(rank.host),
                       std::to_string(rank.pid), describe_activity(job, rank), as_words(rank.command)});
      for (const rte::PortReport& port : rank.report.ports) rows_.push_back({"", "", describe_port(port)});
    }
    for (auto [child, end] = children_.equal_range(id); child != end; ++child) add_tree(child->second, depth + 1);
  }

  const std::map<JobId, rte::SeenJob>& jobs_;
  std::multimap<JobId, JobId> children_;
  std::vector<Row> rows_{{"JOB", "RANK", "HOST", "PID", "STATE", "COMMAND"}};
};

/// By number, or by name with or without SIG.
int parse_signal(std::string_view text) {
  const std::string wanted = rte::lower_case(text);
  for (int number = 1; number < NSIG; ++number) {
    const char* known = rte::signal_abbreviation(number);
    const std::string name = known != nullptr ? rte::lower_case(known) : std::to_string(number);
    if (wanted == std::to_string(number) || wanted == name || wanted == "sig" + name) return number;
  }
  fail(Failure::argument, "{} is not a signal", quote(text));
}

JobId find_job(const rte::Survey& survey, std::string_view start) {
  if (!rte::parse_integer<std::uint64_t>(start, 16))
    fail(Failure::argument, "{} is not a job's id: dpm ps shows them", quote(start));
  std::vector<JobId> found;
  for (const auto& [id, job] : survey.jobs) {
    if (to_string(id).starts_with(rte::lower_case(start))) found.push_back(id);
  }
  if (found.empty()) fail(Failure::other, "no job {} runs on this host", start);
  if (found.size() > 1) fail(Failure::other, "{} jobs start with {}: give more digits", found.size(), start);
  return found.front();
}

void await_end(std::vector<JobId> jobs) {
  const Deadline deadline = deadline_after(Seconds(10));
  while (true) {
    std::erase_if(jobs, [survey = rte::survey()](JobId id) { return !survey.jobs.contains(id); });
    if (jobs.empty()) return;
    if (Clock::now() >= deadline)
      fail(Failure::other, "job {} was killed, but has not ended yet", to_string(jobs.front()));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace

int show_jobs(Format format) {
  const rte::Survey survey = rte::survey();
  format == Format::json ? print_json(survey) : print_table(JobTable(survey).rows());
  for (const JobId tree : survey.silent_managers)
    fmt::print(stderr, "dpm: the process manager of {} does not answer, so jobs may be missing\n", to_string(tree));
  return survey.silent_managers.empty() ? 0 : 1;
}

int kill_jobs(const std::vector<std::string>& jobs, const std::string& signal) {
  const std::optional<int> number = signal.empty() ? std::nullopt : std::optional(parse_signal(signal));
  const rte::Survey survey = rte::survey();
  // All are found before any is touched.
  std::vector<JobId> ids(jobs.size());
  std::ranges::transform(jobs, ids.begin(), [&](const std::string& start) { return find_job(survey, start); });
  for (const JobId id : ids) rte::kill_job(id, survey.jobs.at(id), number);
  if (!number) await_end(std::move(ids));
  return 0;
}

}  // namespace libdpm::cli
