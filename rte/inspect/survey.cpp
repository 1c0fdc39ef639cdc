#include "rte/inspect/survey.hpp"

#include <sys/socket.h>

#include <csignal>
#include <fstream>
#include <set>

#include "rte/base/text.hpp"
#include "rte/client/manager_protocol.hpp"
#include "rte/client/manager_socket.hpp"
#include "rte/hosts/hosts.hpp"
#include "rte/net/channel.hpp"
#include "rte/net/socket.hpp"
#include "rte/system/limits.hpp"

namespace libdpm::rte {
namespace {

/// A thread that does nothing else answers, so even a crowded host needs far less.
constexpr Seconds patience(2);

/// What follows the prefix in the names of abstract Unix sockets.
std::set<std::string> sockets_named(const std::string& prefix) {
  std::ifstream table("/proc/net/unix");
  if (!table) fail_system(Failure::other, "read /proc/net/unix");
  const std::string start = " @" + prefix;
  std::set<std::string> endings;
  for (std::string line; std::getline(table, line);) {
    if (const std::size_t at = line.find(start); at != std::string::npos)
      endings.insert(line.substr(at + start.size()));
  }
  return endings;
}

std::vector<std::string> command_of(int pid) {
  std::ifstream file(fmt::format("/proc/{}/cmdline", pid));
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  return words;
}

/// Questions to many processes at once.
class Inquiry {
 public:
  struct Question {
    /// Who listens on the socket.
    int pid = 0;
    /// Takes a frame, and says whether it was the answer.
    std::function<bool(ByteView)> hear;
    /// False if it has neither answered nor gone.
    bool is_over = false;
    std::optional<Channel> channel;
  };

  /// Null if nobody of this user listens there.
  Question* ask(const std::string& socket_name, std::function<bool(ByteView)> hear) {
    Descriptor socket = connect_locally(socket_name);
    if (!socket || !is_same_user(socket.get())) return nullptr;
    ucred peer{};
    socklen_t size = sizeof peer;
    getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    Question& question = questions_.emplace_back();
    question.pid = peer.pid;
    question.hear = std::move(hear);
    const auto received = [this, &question](ByteView frame) {
      if (question.hear(frame)) close(question);
    };
    question.channel.emplace(loop_, std::move(socket), received, [this, &question](auto&) { close(question); }).trust();
    ++open_;
    return &question;
  }

  Question* ask_manager(JobId tree, const ManagerRequest& request, std::function<void(notice::Listing&)> take) {
    Question* question = ask(manager_socket_prefix() + to_string(tree), [take = std::move(take)](ByteView frame) {
      ManagerNotice notice = read_notice(frame);
      auto* listing = std::get_if<notice::Listing>(&notice);
      if (listing != nullptr) take(*listing);
      return listing != nullptr;
    });
    if (question != nullptr) question->channel->send(to_frame(request));
    return question;
  }

  void wait() {
    Timer deadline(loop_);
    deadline.start(patience, [this] { loop_.stop(); });
    if (open_ > 0) loop_.run();
  }

 private:
  void close(Question& question) {
    question.is_over = true;
    question.channel.reset();
    if (--open_ == 0) loop_.stop();
  }

  Loop loop_;
  std::list<Question> questions_;
  int open_ = 0;
};

SeenJob seen_by_manager(JobId tree, const ListedJob& listed) {
  const JobStatus& status = listed.status;
  SeenJob job{static_cast<int>(status.ranks.size()), tree, listed.parent, listed.parked};
  int rank = 0;
  for (std::size_t program = 0; program < status.counts.size(); ++program) {
    for (const int end = rank + status.counts[program]; rank < end; ++rank) {
      const RankStatus& known = status.ranks.at(rank);
      job.ranks[rank] = {known.host, known.pid, listed.commands.at(program), listed.awaits_ranks && !known.arrived,
                         known.wait_status};
    }
  }
  return job;
}

void ask_managers(Survey& found) {
  Inquiry inquiry;
  std::vector<std::pair<JobId, const Inquiry::Question*>> asked;
  for (const std::string& name : sockets_named(manager_socket_prefix())) {
    const JobId tree{parse_integer<std::uint64_t>(name, 16).value_or(0)};
    asked.emplace_back(tree, inquiry.ask_manager(tree, request::List{}, [&found, tree](notice::Listing& listing) {
      for (const ListedJob& listed : listing.jobs) found.jobs[listed.status.id] = seen_by_manager(tree, listed);
      found.slots[tree] = std::move(listing.slots);
    }));
  }
  inquiry.wait();
  for (const auto& [tree, question] : asked) {
    if (question != nullptr && !question->is_over) found.silent_managers.push_back(tree);
  }
}

std::optional<ProcessName> parse_process_name(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '-');
  if (parts.size() != 2) return {};
  const auto job = parse_integer<std::uint64_t>(parts[0], 16);
  const auto rank = parse_integer<std::int32_t>(parts[1]);
  if (!job || !rank) return {};
  return ProcessName{JobId{*job}, *rank};
}

void ask_processes(Survey& found) {
  Inquiry inquiry;
  std::map<ProcessName, const Inquiry::Question*> asked;
  std::map<ProcessName, ProcessReport> reports;
  for (const std::string& ending : sockets_named(reporter_socket_prefix())) {
    const std::optional<ProcessName> name = parse_process_name(ending);
    if (!name) continue;
    asked[*name] = inquiry.ask(reporter_socket_prefix() + ending, [&reports, name = *name](ByteView frame) {
      reports[name] = read_report(frame);
      return true;
    });
  }
  inquiry.wait();
  for (const auto& [name, question] : asked) {
    if (question == nullptr || (question->is_over && !reports.contains(name))) continue;
    SeenJob& job = found.jobs[name.job];
    SeenRank& rank = job.ranks[name.rank];
    if (!job.tree) rank = {this_host_name(), question->pid, command_of(question->pid)};
    rank.is_silent = !question->is_over;
    rank.report = std::move(reports[name]);
    job.size = std::max(job.size, rank.report.job_size);
  }
}

}  // namespace

std::string_view state_of(const SeenRank& rank) {
  if (rank.wait_status) return "ended";
  if (rank.is_silent) return "not answering";
  if (rank.is_starting) return "starting";
  return rank.report.calls.empty() ? "running" : "waiting";
}

Survey survey() {
  raise_descriptor_limit();
  Survey found;
  ask_managers(found);
  ask_processes(found);
  return found;
}

Survey survey_managers() {
  Survey found;
  ask_managers(found);
  return found;
}

void kill_job(JobId id, const SeenJob& job, std::optional<int> signal) {
  if (job.tree) {
    Inquiry inquiry;
    const auto* question = inquiry.ask_manager(*job.tree, request::Kill{id, signal}, [](notice::Listing&) {});
    inquiry.wait();
    if (question != nullptr && !question->is_over) fail(Failure::other, "the job's process manager does not answer");
    return;
  }
  for (const auto& [number, rank] : job.ranks) {
    if (rank.pid <= 0) fail(Failure::other, "rank {} runs in another process namespace", number);
    if (::kill(rank.pid, signal.value_or(SIGKILL)) != 0 && errno != ESRCH)
      fail_system(Failure::other, fmt::format("signal rank {}", number));
  }
}

}  // namespace libdpm::rte
