#include "rte/manager/standby.hpp"

#include <sys/stat.h>

#include <algorithm>

namespace libdpm::rte {
namespace {

/// Starting a job takes a core, which the parent and its new children need for their first messages.
constexpr Seconds parking_delay(0.002);

std::vector<std::uint64_t> stamps_of(const JobOrder& order, const StandardStreams& streams) {
  std::vector<std::uint64_t> stamps;
  const auto add = [&](auto... numbers) { (stamps.push_back(numbers), ...); };
  for (const ProgramSpec& program : order.spec.programs) {
    struct stat file {};
    stat(program.executable.c_str(), &file);
    add(file.st_dev, file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
    stat(program.folder.c_str(), &file);
    add(file.st_dev, file.st_ino);
  }
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat file {};
    fstat(streams[stream].get(), &file);
    add(file.st_dev, file.st_ino);
  }
  return stamps;
}

bool is_same_place(const RankPlace& one, const RankPlace& other) {
  return one.program == other.program && one.binding.cpus == other.binding.cpus;
}

/// A job that is never used must not have read the parent's input, or left files.
bool can_be_parked(const Job& job) {
  const StreamSpec& streams = job.order().spec.streams;
  return job.has_waiting_parent() && job.placement().is_local && streams.input_ranks.empty() && !streams.input_to_all &&
         streams.output_folder.empty();
}

}  // namespace

Standby::~Standby() {
  for (const Parked& parked : parked_) dismiss(parked);
}

void Standby::dismiss(const Parked& parked) {
  if (Job* job = tree_.find(parked.job)) job->cancel("no spawn has used it");
}

void Standby::park_another(const Job& model) {
  if (!model.order().spec.standby.value_or(false) || !can_be_parked(model)) return;
  start_next();
  Placement placement = model.placement();
  placement.lease.reset();
  next_ = std::make_unique<Job>(tree_, model.order(), std::move(placement), model.streams());
  delay_.start(parking_delay, [this] { start_next(); });
}

void Standby::start_next() {
  if (!next_ || tree_.is_closing) return;
  if (parked_.size() == parked_limit) {
    dismiss(parked_.front());
    parked_.pop_front();
  }
  // Stamped first, so that a program replaced during the start counts as changed.
  parked_.push_back({next_->model().id, stamps_of(next_->order(), *next_->streams())});
  tree_.start(std::move(next_));
}

Job* Standby::take(const JobOrder& order, const Placement& placement, const StandardStreams& streams) {
  start_next();
  for (auto parked = parked_.begin(); parked != parked_.end();) {
    Job* job = tree_.find(parked->job);
    const bool lives = job != nullptr && !job->status().failure;
    if (lives && job->order().spec != order.spec) {
      ++parked;
      continue;
    }
    const bool fits = lives && job->order() == order && parked->stamps == stamps_of(order, streams) &&
                      placement.is_local &&
                      std::equal(placement.ranks.begin(), placement.ranks.end(), job->placement().ranks.begin(),
                                 job->placement().ranks.end(), is_same_place);
    if (!fits) dismiss(*parked);
    parked = parked_.erase(parked);
    if (fits) return job;
  }
  return nullptr;
}

}  // namespace libdpm::rte
