#include "dpm/resilient_world.hpp"

#include "comm/coll/selection.hpp"
#include "comm/connection/process_manager.hpp"
#include "comm/construct/vote.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/settings.hpp"
#include "rte/job/world_plan.hpp"
#include "rte/startup/check_in.hpp"

namespace libdpm::dpm {
namespace {

/// Joins the network to the manager's record of the job (rte/manager/membership.hpp).
class ManagerLink final : public comm::ProcessManager {
 public:
  ManagerLink(comm::Network& network, rte::ManagerClient& manager) : network_(network), manager_(manager) {}

  /// Other ranks may call from now on.
  void enrol() {
    manager_.enrol(rte::encode(network_.own_card()), [this](const rte::membership::News& news) { hear(news); });
  }

  void look_up(int rank) override { manager_.ask(rte::membership::LookUp{rank}); }
  void report_unreachable(int rank, const std::string& cause) override {
    manager_.ask(rte::membership::Unreachable{rank, cause});
  }
  void report_leaving() override { rte::check_out(); }
  void report_abort(int code) override { rte::report_abort(code); }

 private:
  void hear(const rte::membership::News& news) {
    using State = comm::Job::State;
    const comm::Locked locked(network_.progress_lock());
    for (const rte::membership::RankEnd& end : news.ends) {
      network_.end(ProcessName{network_.self().job, end.rank}, end.has_failed ? State::failed : State::finalized,
                   end.cause);
    }
    for (const Bytes& address : news.addresses) network_.learn_card(rte::decode<comm::BusinessCard>(address));
  }

  comm::Network& network_;
  rte::ManagerClient& manager_;
};

/// Null if the ranks' hosts are not known.
std::shared_ptr<const comm::Tuning> planned_tuning(int size) {
  const rte::WorldPlan plan = rte::read_world_plan(rte::own_environment(), size);
  const comm::ForcedAlgorithms forced(plan.collectives);
  if (forced.bits() != comm::ForcedAlgorithms(rte::settings::collectives.text()).bits()) {
    fail(Failure::other, "DPM_COLLECTIVES must be the same on all ranks of a resilient job: set it for the whole job");
  }
  if (plan.hosts.empty()) return nullptr;
  auto tuning = std::make_shared<comm::Tuning>();
  tuning->forced = forced;
  comm::HostMap::Builder builder;
  for (int rank = 0; rank < std::ssize(plan.hosts); ++rank) builder.add(plan.hosts[rank], rank, 1);
  if (comm::HostMap hosts = builder.finish(); hosts.hosts() > 1) {
    tuning->hosts = std::move(hosts);
  } else {
    tuning->is_oversubscribed = plan.is_oversubscribed;
  }
  return tuning;
}

}  // namespace

void open_resilient_world(Runtime& runtime, int size) {
  if (runtime.resilient_world) fail(Failure::other, "a rank of a resilient job that has finalized cannot begin again");
  rte::withdraw_start_up_defaults();
  auto tuning = planned_tuning(size);
  comm::Network& network = runtime.engine.network();
  const auto link = std::make_shared<ManagerLink>(network, runtime.manager);
  runtime.manager_link = link;
  {
    const comm::Locked locked(network.progress_lock());
    network.attach(*link);
  }
  comm::answer_questions_on_votes(runtime.engine);
  link->enrol();
  // No process has the rank -1, so no other context has this id.
  const JobId job = network.self().job;
  runtime.resilient_world =
      std::make_shared<comm::Communicator>(runtime.engine, comm::ContextId{job, -1, 0, 0}, Group(Run{job, 0, size}));
  runtime.resilient_world->tuning = std::move(tuning);
}

}  // namespace libdpm::dpm
