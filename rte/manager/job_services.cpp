// What ranks ask of their job through a bootstrap protocol: names, and further jobs.

#include <filesystem>

#include "rte/manager/tree.hpp"

namespace libdpm::rte {
namespace {

/// Relative commands and paths count from the spawning rank's folder.
JobSpec describe_job_from(const std::string& folder, std::span<const ProgramRequest> programs) {
  struct Return {
    std::error_code problem;
    std::filesystem::path folder = std::filesystem::current_path(problem);
    ~Return() { std::filesystem::current_path(folder, problem); }
  } const afterwards;
  if (chdir(folder.c_str()) != 0) fail_system(Failure::spawn, "enter " + quote(folder));
  return describe_job(programs);
}

}  // namespace

void Job::publish(const std::string& service, const std::string& port, const Info& info) {
  names_.publish(service, port, info);
  published_[service] = port;
}

void Job::unpublish(const std::string& service) {
  const auto entry = published_.extract(service);
  if (!entry) libdpm::fail(Failure::name, "this job has not published {}", quote(service));
  names_.unpublish(service, entry.mapped(), {});
}

std::optional<std::string> Job::lookup(const std::string& service) { return names_.find(service, {}); }

std::vector<std::string> Job::published() const {
  std::vector<std::string> services;
  services.reserve(published_.size());
  for (const auto& [service, port] : published_) services.push_back(service);
  return services;
}

JobId Job::spawn(int rank, const SpawnRequest& request) {
  JobOrder order = order_;
  order.spec = describe_job_from(order_.spec.programs[model_.appnums[rank]].folder, request.programs);
  if (!order.spec.protocol) order.spec.protocol = order_.spec.protocol;
  order.parent = {model_.id, rank};
  Placement placement = tree_.ledger.place(order.spec);
  auto made = std::make_unique<Job>(tree_, std::move(order), std::move(placement), streams_);
  made->model_.spawner = made->order_.parent;
  made->model_.values = request.values;

  Job& child = tree_.start(std::move(made));
  if (child.status_.failure) throw Error(*child.status_.failure);
  child.confirm();
  std::erase_if(spawned_, [&](JobId id) { return tree_.find(id) == nullptr; });
  spawned_.push_back(child.model_.id);
  return child.model_.id;
}

const JobModel* Job::find_job(JobId id) const {
  const Job* job = tree_.find(id);
  return job != nullptr ? &job->model_ : nullptr;
}

}  // namespace libdpm::rte
