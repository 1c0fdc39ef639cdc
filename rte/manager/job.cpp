#include "rte/manager/job.hpp"

#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <set>

#include "rte/base/log.hpp"
#include "rte/base/settings.hpp"
#include "rte/manager/rank_environment.hpp"
#include "rte/manager/remote_starter.hpp"
#include "rte/manager/tree.hpp"

namespace libdpm::rte {
namespace {

/// A rank's connection closes just before its exit status is known, which makes the better message. Only behind a
/// wrapper that goes on running does none come.
constexpr Seconds exit_status_patience{0.2};
/// A PMIx client waits only 2 s for its finalize to be answered, so in a crowd it may exit before the server has read
/// that. The server then reports either the finalize or the loss, unless a process that the rank forked holds the
/// socket.
constexpr Seconds last_words_patience{10};
constexpr Seconds gathering_time{0.02};

/// Each spawn brings its own copies of the parent's streams, which are seldom other than those of the last.
std::shared_ptr<const StandardStreams> share_streams(const Tree& tree, std::shared_ptr<const StandardStreams> streams) {
  std::set<const StandardStreams*> seen{streams.get()};
  for (const auto& [id, job] : tree.jobs()) {
    if (seen.insert(job->streams().get()).second && are_alike(*job->streams(), *streams)) return job->streams();
  }
  return streams;
}

}  // namespace

Job::Job(Tree& tree, JobOrder order, Placement placement, std::shared_ptr<const StandardStreams> streams)
    : tree_(tree),
      order_(std::move(order)),
      placement_(std::move(placement)),
      streams_(share_streams(tree, std::move(streams))),
      model_{.id = is_resilient() ? new_resilient_job_id() : new_job_id()},
      status_{.id = model_.id, .counts = placement_.counts, .connects_back = order_.spec.connects_back()},
      left_(placement_.ranks.size()),
      lost_(placement_.ranks.size()),
      holding_(tree.loop),
      joining_(tree.loop),
      dying_(tree.loop),
      announcement_(tree.loop),
      ancestors_(find_ancestors()),
      membership_(is_resilient() ? static_cast<int>(placement_.ranks.size()) : 0),
      spreading_(tree.loop),
      names_(model_.id, tree.id) {
  for (const RankPlace& place : placement_.ranks) {
    model_.appnums.push_back(place.program);
    status_.ranks.push_back({.host = placement_.hosts[place.host]});
  }
  model_.universe_size = order_.universe_size;
  // The root's ranks are not the manager's to count, but there is one at least.
  int ranks_on_host = model_.size() + (order_.parent ? 1 : 0);
  for (const auto& [id, other] : tree.jobs()) ranks_on_host += other->is_parked() ? 0 : other->running_;
  crowded_ = ranks_on_host > tree.processors;
}

Job::~Job() = default;

int Job::descriptors_due() const {
  if (order_.spec.non_mpi || !placement_.is_local || status_.failure) return 0;
  const StreamSpec& streams = order_.spec.streams;
  const int for_streams = status_.started ? 0 : (streams.tagged ? 4 : 0) + (streams.input_to_all ? 1 : 0);
  const int for_arrivals = has_waiting_parent() || is_resilient() ? model_.size() - arrived_ : 0;
  return (1 + for_streams) * model_.size() - joined_ + for_arrivals;
}

void Job::spare_descriptors() {
  if (starter_ && arrived_ == model_.size()) starter_->spare_descriptors();
}

void Job::start() {
  try {
    if (model_.size() > 0) {
      starter_ = placement_.is_local ? make_local_starter(*this) : make_remote_starter(*this);
      starter_->start();
    }
    if (placement_.is_local) all_started();
  } catch (const Error& error) {
    fail(error.what());
  }
  announce(Urgency::now);
  if (model_.size() == 0 || (status_.failure && running_ == 0)) conclude();
}

void Job::all_started() {
  status_.started = true;
  trace("started job {} of {} ranks", to_string(model_.id), model_.size());
  // These ranks do nothing before they report.
  if (!status_.connects_back && !order_.spec.non_mpi) await_all_joining();
  announce(Urgency::now);
}

void Job::observe(std::function<void(const JobStatus&)> changed) {
  changed_ = std::move(changed);
  if (changed_ && (status_.started || status_.failure)) changed_(status_);
}

void Job::assign_parent(std::string port, std::shared_ptr<void> lease) {
  if (!status_.ended) placement_.lease = std::move(lease);
  for (const Tell& tell : std::exchange(awaiting_port_, {})) tell(notice::Parent{port});
  parent_port_ = std::move(port);
}

void Job::cancel(const std::string& cause) {
  confirmed_ = false;
  fail(cause, 128 + SIGKILL);
}

void Job::signal(int number) {
  is_told_to_end_ |=
      number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT || number == SIGKILL;
  if (starter_) starter_->signal(number);
}

void Job::rank_started(int rank, int pid) {
  status_.ranks[rank].pid = pid;
  ++running_;
}

void Job::rank_arrived(const request::Arrive& arrival, Tell tell) {
  const int rank = arrival.name.rank;
  if (!model_.has_rank(rank) || status_.ranks[rank].arrived) libdpm::fail(Failure::other, "no such rank is due");
  status_.ranks[rank].pid = arrival.pid;
  status_.ranks[rank].arrived = true;
  announce(++arrived_ == model_.size() ? Urgency::now : Urgency::soon);
  if (is_resilient()) membership_.enrol(rank, arrival.address, tell);
  if (!has_waiting_parent()) return;
  if (parent_port_) return tell(notice::Parent{*parent_port_});
  awaiting_port_.push_back(std::move(tell));
}

void Job::rank_ended(int rank, int wait_status) {
  const bool is_unheard = status_.ranks[rank].joined && !left_[rank] && !lost_[rank] && placement_.is_local &&
                          !has_singletons_ && protocol_of(order_.spec) == Protocol::pmix;
  if (!is_unheard || !WIFEXITED(wait_status) || status_.failure) return record_exit(rank, wait_status);
  held_exits_[rank] = wait_status;
  holding_.start(last_words_patience, [this] { record_held_exits(); });
}

void Job::record_held_exit(int rank) {
  if (const auto held = held_exits_.extract(rank)) record_exit(rank, held.mapped());
}

void Job::record_held_exits() {
  while (!held_exits_.empty()) record_held_exit(held_exits_.begin()->first);
}

void Job::record_exit(int rank, int wait_status) {
  status_.ranks[rank].wait_status = wait_status;
  judge_exit(rank, wait_status);
  announce(Urgency::soon);
  if (--running_ > 0) return;
  if (status_.started) placement_.lease.reset();
  starter_->finish();
}

void Job::judge_exit(int rank, int wait_status) {
  const RankStatus& status = status_.ranks[rank];
  const int code = exit_code_of(wait_status);
  const auto fail_with = [&](std::string_view circumstance) {
    fail(fmt::format("{} {}{}", describe(rank), describe_wait_status(wait_status), circumstance), std::max(code, 1));
  };
  if (has_waiting_parent() && !status.arrived) {
    return fail_with(!status.joined ? " before MPI_Init"
                     : left_[rank]  ? " without having loaded libdpm"
                                    : " in MPI_Init, or without libdpm");
  }
  if (is_resilient() && !is_parked() && !is_told_to_end_) return judge_resilient_exit(rank, wait_status);
  if (status.joined && !left_[rank]) return fail_with(WIFEXITED(wait_status) ? " without finalizing" : "");
  // Once a rank has finalized, the others no longer need it.
  if (code != 0 && !(status.joined && status_.connects_back)) return fail_with("");
  if (status_.exit_code == 0 && !status_.failure) status_.exit_code = code;
  has_survivor_ = true;
  if (status.joined) return;
  if (joined_ > 0) return fail_with(" before MPI_Init");
  absentee_ = absentee_.value_or(rank);
}

void Job::fail(const std::string& cause, int exit_code) {
  if (status_.failure || status_.ended) return;
  status_.failure = Error(Failure::spawn, cause);
  if (status_.exit_code == 0) status_.exit_code = exit_code;
  signal(SIGKILL);
  holding_.start(Seconds(0), [this] { record_held_exits(); });
  announce(Urgency::now);
  trace("job {} fails: {}", to_string(model_.id), cause);
  if (confirmed_) {
    // The cause names a rank's host only if the job has others than this one.
    const std::string where = placement_.is_local && model_.size() > 0 ? " on " + placement_.hosts.front() : "";
    write_text((*streams_)[STDERR_FILENO],
               fmt::format("libdpm: ending job {}{}: {}\n", to_string(model_.id), where, cause));
  }
  for (const JobId id : spawned_) {
    if (Job* child = tree_.find(id)) child->cancel("the job that spawned it has failed");
  }
  for (Job* dependent : tree_.dependents_of(model_.id)) dependent->cancel("the job that it depends on has failed");
}

void Job::conclude() {
  if (status_.ended) return;
  placement_.lease.reset();
  is_outlasting_ = must_outlast_dependents();
  if (is_outlasting_) return;
  if (is_resilient()) settle_outcome();
  status_.ended = true;
  leave_ancestors();
  if (changed_) std::exchange(changed_, nullptr)(status_);
  tree_.remove_soon(model_.id);
}

void Job::joined(int rank) {
  if (!model_.has_rank(rank)) return;
  left_[rank] = lost_[rank] = false;
  if (starter_) starter_->joined(rank);
  if (std::exchange(status_.ranks[rank].joined, true)) return;
  if (absentee_ && !is_resilient()) fail(describe(*absentee_) + " exited with status 0 before MPI_Init");
  // A spawn keeps its own deadline.
  if (++joined_ == 1 && status_.connects_back && !has_waiting_parent()) await_all_joining();
  if (joined_ == model_.size()) joining_.cancel();
  announce(Urgency::soon);
}

void Job::joined_by_check_in(int rank) {
  has_singletons_ = true;
  joined(rank);
}

void Job::await_all_joining() {
  const Seconds limit =
      order_.spec.timeout_seconds ? Seconds(*order_.spec.timeout_seconds) : settings::timeout.seconds();
  joining_.start(limit, [this, limit] {
    const auto is_late = [](const RankStatus& rank) { return !rank.joined && !rank.wait_status; };
    if (is_resilient() && std::ranges::none_of(status_.ranks, is_late)) return;
    fail(fmt::format("{} within {} s", describe_missing_ranks(status_), limit.count()));
  });
}

void Job::left(int rank) {
  if (!model_.has_rank(rank)) return;
  left_[rank] = true;
  if (is_resilient()) rank_finalized(rank);
  record_held_exit(rank);
}

void Job::lost(int rank) {
  if (!model_.has_rank(rank) || left_[rank]) return;
  lost_[rank] = true;
  const bool is_awaited = has_waiting_parent() && (!status_.ranks[rank].arrived || is_parked());
  if (is_resilient() && !is_awaited && !is_told_to_end_) {
    tree_.ledger.release_rank(placement_, rank);
    return rank_died(rank, "ended without finalizing", 1);
  }
  record_held_exit(rank);
  dying_.start(exit_status_patience, [this, rank] { fail(describe(rank) + " ended without finalizing"); });
}

void Job::aborted(std::optional<int> rank, int exit_code, std::string_view text) {
  fail(fmt::format("{} aborted with code {}{}", rank ? describe(*rank) : "a rank", exit_code,
                   text.empty() ? "" : ": " + quote(text)),
       exit_code);
}

std::string Job::describe(int rank) const {
  const ProgramSpec& program = order_.spec.programs[model_.appnums[rank]];
  const std::filesystem::path file = program.executable.empty() ? program.arguments.at(0) : program.executable;
  return fmt::format("rank {} of {}{}", rank, quote(file.filename().native()),
                     placement_.is_local ? "" : " on " + status_.ranks[rank].host);
}

void Job::announce(Urgency urgency) {
  if (announcing_ == urgency || announcing_ == Urgency::now) return;
  announcing_ = urgency;
  announcement_.start(urgency == Urgency::now ? Seconds(0) : gathering_time, [this] {
    announcing_.reset();
    if (changed_) changed_(status_);
  });
}

}  // namespace libdpm::rte
