#include "rte/process/rank_processes.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "rte/base/error.hpp"
#include "rte/base/secret.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/net/socket.hpp"
#include "rte/process/wrapper.hpp"

namespace libdpm::rte {
namespace {

/// One search can miss a process that is forking or changing its program, so it takes two to give a rank up.
constexpr int searches_to_give_up = 2;
constexpr Seconds search_interval{0.2};

pid_t process_at(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

/// The check-in addresses that this user's processes have been started with. Nothing else leads from a wrapper to a
/// program that it has had a terminal's server start.
std::set<std::string> addresses_in_use() {
  const std::string prefix = std::string(check_in_variable) + "=";
  std::set<std::string> addresses;
  std::error_code problem;
  for (std::filesystem::directory_iterator entry("/proc", problem), end; entry != end; entry.increment(problem)) {
    struct stat process {};
    if (stat(entry->path().c_str(), &process) != 0 || process.st_uid != geteuid()) continue;
    std::ifstream environment(entry->path() / "environ");
    for (std::string variable; std::getline(environment, variable, '\0');) {
      if (variable.starts_with(prefix)) addresses.insert(variable.substr(prefix.size()));
    }
  }
  return addresses;
}

}  // namespace

RankProcesses::RankProcesses(Loop& loop, Reaper& reaper, CheckIn check_in, Events events)
    : loop_(loop), reaper_(reaper), check_in_(check_in), events_(std::move(events)), group_(reaper), search_(loop) {}

RankProcesses::~RankProcesses() {
  for (const auto& [number, rank] : ranks_) reaper_.forget(rank.checked_in);
}

pid_t RankProcesses::start(int rank, Command command) {
  Rank record{.is_expected = has_parent(command.environment)};
  if (has_launch_environment(command.environment)) {
    if (!listener_) {
      socket_name_ = fmt::format("dpm/job/{:016x}", random_number());
      listener_.emplace(loop_, listen_locally(socket_name_), [this](Descriptor socket) { admit(std::move(socket)); });
    }
    record.address = check_in_address(socket_name_, rank, check_in_ == CheckIn::always ? 0 : getpid());
    command.environment[check_in_variable] = record.address;
  }
  wrap(command, rank);
  record.started = group_.start(command, [this, rank](int wait_status) { started_process_ended(rank, wait_status); });
  return (ranks_[rank] = std::move(record)).started;
}

void RankProcesses::signal(int number) {
  std::vector<pid_t> behind_wrappers;
  for (const auto& [rank_number, rank] : ranks_) {
    if (rank.checked_in != 0 && rank.checked_in != rank.started) behind_wrappers.push_back(rank.checked_in);
  }
  group_.signal(number, behind_wrappers);
  if (number != SIGKILL) return;
  is_killed_ = true;
  listener_.reset();
  search_.start(Seconds(0), [this] { search_for_expected(); });
}

void RankProcesses::kill(int rank) {
  const auto found = ranks_.find(rank);
  if (found == ranks_.end()) return;
  if (!found->second.wait_status) ::kill(found->second.started, SIGKILL);
  if (found->second.checked_in != 0) ::kill(found->second.checked_in, SIGKILL);
}

void RankProcesses::joined(int rank) {
  const auto found = ranks_.find(rank);
  if (found != ranks_.end() && !found->second.wait_status) found->second.is_expected = false;
}

void RankProcesses::spare_descriptors() {
  listener_.reset();
  group_.drop_lifeline();
}

void RankProcesses::admit(Descriptor socket) {
  if (!is_same_user(socket.get())) return;
  const auto caller = callers_.emplace(callers_.end());
  caller->pid = process_at(socket.get());
  caller->connection.emplace(
      loop_, std::move(socket), [this, caller](ByteView bytes) { hear(*caller, bytes); },
      [this, caller](const std::string&) { hang_up(caller); });
}

void RankProcesses::hear(Caller& caller, ByteView bytes) {
  int number = caller.rank.value_or(-1);
  if (!caller.rank && bytes.size() == sizeof number) std::memcpy(&number, bytes.data(), sizeof number);
  const auto found = ranks_.find(number);
  if (found == ranks_.end()) fail(Failure::other, "no such rank is running");
  Rank& rank = found->second;
  if (caller.rank) return hear_last_words(number, bytes);
  if (rank.checked_in != 0 || is_killed_) fail(Failure::other, "that rank is not due");
  if (Descriptor pmi = events_.checked_in(number)) {
    std::vector<Descriptor> attachment;
    attachment.push_back(std::move(pmi));
    caller.connection.value().attach(std::move(attachment));
  }
  caller.rank = number;
  rank.checked_in = caller.pid;
  rank.is_expected = rank.has_finalized = false;
  caller.connection.value().write(bytes_of("\n"));
  if (caller.pid == rank.started) return;
  // It becomes this process's child if it outlives its wrapper.
  reaper_.watch(caller.pid, [this, number](int wait_status) {
    drain(number);
    Rank& orphan = ranks_.at(number);
    orphan.checked_in = 0;
    if (orphan.wait_status) return end(number, wait_status);
    if (events_.lost && !orphan.has_finalized) events_.lost(number);
  });
}

void RankProcesses::hear_last_words(int number, ByteView bytes) {
  // A Unix socket does not split a write this short.
  for (ExitNotice word; bytes.size() >= sizeof word; bytes = bytes.subspan(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    if (word.kind == ExitNotice::Kind::aborted) {
      if (events_.aborted) events_.aborted(number, word.exit_code);
    } else if (!std::exchange(ranks_.at(number).has_finalized, true) && events_.finalized) {
      events_.finalized(number);
    }
  }
}

void RankProcesses::hang_up(std::list<Caller>::iterator caller) {
  const int number = caller->rank.value_or(-1);
  callers_.erase(caller);
  const auto found = ranks_.find(number);
  if (found == ranks_.end() || is_own_child(found->second.checked_in)) return;  // its exit status follows
  Rank& rank = found->second;
  reaper_.forget(std::exchange(rank.checked_in, 0));
  if (rank.wait_status) return end(number, *rank.wait_status);
  if (events_.lost && !rank.has_finalized) events_.lost(number);
}

/// Reads what the rank has sent, which may not have had its turn on the loop.
void RankProcesses::drain(int number) {
  const auto caller = std::ranges::find(callers_, number, &Caller::rank);
  if (caller != callers_.end()) caller->connection.value().drain();
}

void RankProcesses::started_process_ended(int number, int wait_status) {
  drain(number);
  Rank& rank = ranks_.at(number);
  rank.wait_status = wait_status;
  const bool is_outlived = rank.checked_in != 0 && rank.checked_in != rank.started;
  if (is_outlived && (wait_status == 0 || rank.has_finalized)) return;
  if (wait_status != 0 || !rank.is_expected || is_killed_) return end(number, wait_status);
  search_.start(search_interval, [this] { search_for_expected(); });
}

void RankProcesses::end(int number, int wait_status) {
  const Rank rank = std::move(ranks_.extract(number).mapped());
  if (rank.checked_in != rank.started) reaper_.forget(rank.checked_in);
  callers_.remove_if([&](const Caller& caller) { return caller.rank == number; });
  events_.ended(number, wait_status);
}

void RankProcesses::search_for_expected() {
  const std::set<std::string> in_use = is_killed_ ? std::set<std::string>() : addresses_in_use();
  std::vector<int> absent;
  for (auto& [number, rank] : ranks_) {
    if (!rank.wait_status || !rank.is_expected) continue;
    rank.vain_searches = in_use.contains(rank.address) ? 0 : rank.vain_searches + 1;
    if (is_killed_ || rank.vain_searches == searches_to_give_up) {
      absent.push_back(number);
    } else {
      search_.start(search_interval, [this] { search_for_expected(); });
    }
  }
  for (const int number : absent) end(number, 0);
}

}  // namespace libdpm::rte
