#include "rte/job/leftovers.hpp"
#include "rte/manager/job.hpp"
#include "rte/manager/rank_environment.hpp"
#include "rte/manager/tree.hpp"
#include "rte/process/rank_processes.hpp"
#include "rte/remote/file_staging.hpp"

namespace libdpm::rte {
namespace {

/// With more jobs than this, the manager keeps no descriptor for a job as a whole: only those of its ranks.
constexpr std::size_t few_jobs = 8;

class LocalStarter final : public Starter {
 public:
  explicit LocalStarter(Job& job)
      : job_(job),
        folder_(job_folder_stem(job.tree().folder(), job.model().id)),
        streams_(job.tree().loop, job.model().id, job.order().spec.streams, job.model().size(), job.streams()),
        processes_(job.tree().loop, job.tree().reaper, job.is_resilient() ? CheckIn::always : CheckIn::behind_wrappers,
                   events()) {}

  void start() override {
    for (const ProgramSpec& program : job_.order().spec.programs) unload_locally(program);
    server_ = open_server();
    for (int rank = 0; rank < job_.model().size(); ++rank) start_rank(rank);
    streams_.start();
  }

  void signal(int number) override { processes_.signal(number); }
  void kill(int rank) override { processes_.kill(rank); }
  void joined(int rank) override { processes_.joined(rank); }
  void spare_descriptors() override { processes_.spare_descriptors(); }

  void finish() override {
    if (!job_.status().failure) processes_.release();
    streams_.finish([this] { job_.conclude(); });
  }

 private:
  RankProcesses::Events events() {
    RankProcesses::Events events{
        .ended = [this](int rank, int wait_status) { job_.rank_ended(rank, wait_status); },
        .checked_in = [this](int rank) { return server_ ? server_->readmit(rank) : Descriptor(); },
        .lost = [this](int rank) { job_.lost(rank); }};
    if (!may_be_singleton(job_)) return events;
    // These take the place of a bootstrap protocol.
    events.checked_in = [this](int rank) {
      job_.joined_by_check_in(rank);
      return Descriptor();
    };
    events.finalized = [this](int rank) { job_.left(rank); };
    events.aborted = [this](int rank, int exit_code) { job_.aborted(rank, exit_code, ""); };
    return events;
  }

  std::unique_ptr<BootstrapServer> open_server() {
    if (job_.order().spec.non_mpi) return nullptr;
    if (!job_.is_resilient()) folder_.require_room();
    Tree& tree = job_.tree();
    if (tree.jobs().size() > few_jobs) {
      for (const auto& [id, other] : tree.jobs()) other->spare_descriptors();
    }
    tree.require_descriptors();
    if (job_.is_resilient()) return nullptr;
    const Protocol protocol = protocol_of(job_.order().spec);
    if (protocol == Protocol::pmix) return tree.pmix().serve(job_.model(), job_.placement(), folder_.path(), job_);
    const ProtocolFactory maker = protocol == Protocol::mvapich ? make_mvapich_protocol
                                  : protocol == Protocol::gmpi  ? make_gmpi_protocol
                                                                : make_pmi_protocol;
    return serve_protocol(tree.loop, maker, job_.model(), job_,
                          [this](const Error& error) { job_.fail(error.what()); });
  }

  void start_rank(int rank) {
    const RankPlace& place = job_.placement().ranks[rank];
    const ProgramSpec& program = job_.order().spec.programs[place.program];
    Command command{program.executable, program.arguments, program_environment(job_, place.program), program.folder};
    command.environment.insert(world_.begin(), world_.end());
    add_local_variables(command.environment, job_, rank, folder_.path());
    if (job_.is_resilient()) add_place_variables(command.environment, job_, rank, rank, job_.model().size());
    const Descriptor socket = server_ ? server_->admit(rank, command.environment) : Descriptor();
    const StandardStreams streams = streams_.open(rank);
    for (const Descriptor& stream : streams) command.descriptors.push_back(stream.get());
    if (socket) command.descriptors.push_back(socket.get());
    command.cpus = place.binding.cpus;
    command.descriptor_limit = job_.order().descriptor_limit;
    job_.rank_started(rank, processes_.start(rank, std::move(command)));
  }

  Job& job_;
  const Environment world_ = world_variables(job_);
  ScratchFolder folder_;
  JobStreams streams_;
  std::unique_ptr<BootstrapServer> server_;
  RankProcesses processes_;
};

}  // namespace

std::unique_ptr<Starter> make_local_starter(Job& job) { return std::make_unique<LocalStarter>(job); }

}  // namespace libdpm::rte
