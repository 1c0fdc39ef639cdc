#include "rte/client/manager_client.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <atomic>
#include <mutex>

#include "rte/allocation/universe.hpp"
#include "rte/base/log.hpp"
#include "rte/base/overloaded.hpp"
#include "rte/base/settings.hpp"
#include "rte/client/manager_protocol.hpp"
#include "rte/client/manager_socket.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/job/leftovers.hpp"
#include "rte/net/channel.hpp"
#include "rte/net/socket.hpp"
#include "rte/system/limits.hpp"
#include "rte/workarounds/pmix_nagle.hpp"

namespace libdpm::rte {
namespace {

/// A launch that meets a manager on its way out goes to the next one. Each further loss needs a new coincidence.
constexpr int attempt_limit = 4;

/// A value that the loop writes and any thread reads.
template <class Value>
class Shared {
 public:
  Value get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }

  void set(Value value) {
    const std::lock_guard lock(mutex_);
    value_ = std::move(value);
  }

 private:
  mutable std::mutex mutex_;
  Value value_{};
};

using SharedStatus = Shared<std::shared_ptr<const JobStatus>>;

std::vector<Descriptor> copy_standard_streams() {
  std::vector<Descriptor> copies;
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // Where the program has closed a stream, the number may have gone to one of libdpm's own descriptors.
    const bool is_open = fcntl(number, F_GETFD) == 0;
    copies.emplace_back(is_open ? fcntl(number, F_DUPFD_CLOEXEC, 3) : open("/dev/null", O_RDWR | O_CLOEXEC));
    if (!copies.back()) fail_system(Failure::spawn, "pass on the standard streams");
  }
  return copies;
}

/// To a manager on another host, "localhost" would be its own.
void make_host_names_portable(JobSpec& spec) {
  for (ProgramSpec& program : spec.programs) {
    for (Host& host : program.hosts) host.name = portable_name(host.name);
    for (Host& host : program.added_hosts) host.name = portable_name(host.name);
  }
}

}  // namespace

/// Everything that is not Shared or atomic belongs to the loop.
struct ManagerClient::State : std::enable_shared_from_this<State> {
  class Handle;

  struct Launch {
    std::shared_ptr<SharedStatus> status;
    /// Kept until the manager has answered it.
    std::optional<request::Launch> request;
    int attempts = 0;
  };

  State(Loop& its_loop, ProcessName its_name, Callback on_change)
      : loop(its_loop), self(its_name), tree(inherited_tree().value_or(self.job)), changed(std::move(on_change)) {}

  void post(std::function<void(State&)> work) {
    loop.post([weak = weak_from_this(), work = std::move(work)] {
      if (const auto state = weak.lock()) work(*state);
    });
  }

  void open(ManagerAddress manager_address) {
    starter = manager_address.starter;
    channel.emplace(
        loop, std::move(manager_address.socket), [this](ByteView frame) { receive(read_notice(frame)); },
        [this](const std::string& reason) { lose_manager(reason); });
    channel->trust();
  }

  void send(const ManagerRequest& request) {
    if (channel) channel->send(to_frame(request));
  }

  void submit(Ticket ticket, Launch launch) {
    try {
      ++launch.attempts;
      has_parked_jobs |= launch.request && launch.request->order.spec.standby == true;
      if (!channel && launch.request) open(reach_manager(tree, launch.request->order.environment));
      if (channel && launch.request) {
        const Bytes frame = to_frame(*launch.request);
        if (frame.size() > frame_limit) fail(Failure::spawn, "the job's description is over {} bytes", frame_limit);
        channel->attach(copy_standard_streams());
        channel->send(frame);
      }
      launches[ticket] = std::move(launch);
    } catch (const Error& error) {
      give_up(launch, error.what());
    }
  }

  void give_up(const Launch& launch, const std::string& cause) const {
    JobStatus status = *launch.status->get();
    if (!status.failure) status.failure = Error(Failure::spawn, cause);
    if (status.exit_code == 0) status.exit_code = 1;
    status.ended = true;
    launch.status->set(std::make_shared<const JobStatus>(std::move(status)));
    changed();
  }

  void receive(ManagerNotice notice) {
    reap_starter();
    std::visit(Overloaded{[&](notice::Welcome& welcome) { manager_folder = std::move(welcome.folder); },
                          [&](notice::Update& update) { apply(update.ticket, std::move(update.status)); },
                          [&](notice::Parent& parent) { parent_port.set(std::move(parent.port)); },
                          [&](const membership::News& news) {
                            if (hear) hear(news);
                          },
                          [](notice::Listing&) {}},
               notice);
    hang_up_if_idle();
    changed();
  }

  /// The manager has a descriptor for each connection, and only a resilient rank has more to hear.
  void hang_up_if_idle() {
    if (is_managed_rank && !hear && parent_port.get() && launches.empty() && !has_parked_jobs) channel.reset();
  }

  void apply(Ticket ticket, JobStatus status) {
    const auto launch = launches.find(ticket);
    if (launch == launches.end()) return;
    const bool ended = status.ended;
    launch->second.request.reset();
    launch->second.status->set(std::make_shared<const JobStatus>(std::move(status)));
    if (ended) launches.erase(launch);
  }

  /// By the time the connection speaks or closes, the starter has nothing left to do but exit.
  int reap_starter() {
    int wait_status = 0;
    while (starter != 0 && waitpid(starter, &wait_status, 0) < 0 && errno == EINTR) continue;
    starter = 0;
    return wait_status;
  }

  void lose_manager(std::string reason) {
    if (const int wait_status = reap_starter(); wait_status != 0) {
      const bool could_not_fork = wait_status == W_EXITCODE(manager_out_of_processes, 0);
      reason = could_not_fork ? spawn_error_message(EAGAIN) : "it " + describe_wait_status(wait_status);
    }
    const std::string cause = "lost the process manager: " + reason;
    if (is_managed_rank) end_process(cause);
    channel.reset();
    if (!manager_folder.empty()) remove_with_leftovers(std::exchange(manager_folder, {}));
    for (auto& [ticket, launch] : std::exchange(launches, {})) {
      if (launch.request && launch.attempts < attempt_limit) {
        submit(ticket, std::move(launch));
      } else {
        give_up(launch, cause);
      }
    }
    if (manager_gone) manager_gone();
  }

  [[noreturn]] static void end_process(const std::string& cause) {
    report(cause);
    _exit(1);
  }

  void arrive_at_shim(Descriptor socket) {
    shim.emplace(
        loop, std::move(socket), [this](ByteView frame) { receive(read_notice(frame)); },
        [](const std::string& reason) { end_process("lost the process manager's shim: " + reason); });
    shim->send(to_frame(request::Arrive{self, getpid()}));
  }

  void arrive() {
    try {
      Descriptor socket = connect_to_own_manager(tree);
      if (!socket) fail(Failure::other, "the process manager has gone");
      if (!inherited_shim_socket().empty() && !is_resilient(self.job)) return arrive_at_shim(std::move(socket));
      open({std::move(socket)});
      is_managed_rank = true;
      send(request::Arrive{self, getpid(), address});
    } catch (const Error& error) {
      end_process(error.what());
    }
  }

  Loop& loop;
  const ProcessName self;
  const JobId tree;
  const Callback changed;
  std::atomic<std::uint64_t> tickets_issued = 0;
  Shared<std::optional<std::string>> parent_port;

  /// Both are empty unless the job is resilient.
  Bytes address;
  std::function<void(const membership::News&)> hear;

  std::optional<Channel> channel;
  /// For a rank of an ordinary job on other hosts. Its own spawns go to a manager on its host.
  std::optional<Channel> shim;
  pid_t starter = 0;
  std::string manager_folder;
  bool is_managed_rank = false;
  /// They end when the connection closes.
  bool has_parked_jobs = false;
  std::map<Ticket, Launch> launches;
  Callback manager_gone;
};

class ManagerClient::State::Handle final : public LaunchedJob {
 public:
  Handle(std::weak_ptr<State> client, Ticket ticket, std::shared_ptr<SharedStatus> status)
      : client_(std::move(client)), ticket_(ticket), status_(std::move(status)) {}

  std::shared_ptr<const JobStatus> status() const override { return status_->get(); }

  void confirm() override {
    send(request::Confirm{ticket_});
    const auto client = client_.lock();
    if (!client) return;
    client->post([is_sent = is_confirmation_sent_](State& state) {
      *is_sent = true;
      state.changed();
    });
  }

  bool is_confirmed() const override { return *is_confirmation_sent_ || client_.expired(); }
  void cancel() override { send(request::Cancel{ticket_}); }
  void signal(int number) override { send(request::Signal{ticket_, number}); }

 private:
  void send(const ManagerRequest& request) const {
    const auto client = client_.lock();
    if (!client) return;
    client->post([request, ticket = ticket_](State& state) {
      // Another manager would start the job afresh, and know nothing of this request.
      if (const auto launch = state.launches.find(ticket); launch != state.launches.end())
        launch->second.request.reset();
      state.send(request);
    });
  }

  std::weak_ptr<State> client_;
  Ticket ticket_;
  std::shared_ptr<SharedStatus> status_;
  const std::shared_ptr<std::atomic<bool>> is_confirmation_sent_ = std::make_shared<std::atomic<bool>>(false);
};

ManagerClient::ManagerClient(Loop& loop, ProcessName self, Callback changed)
    : state_(std::make_shared<State>(loop, self, std::move(changed))) {}

ManagerClient::~ManagerClient() {
  state_->shim.reset();
  state_->channel.reset();
  state_->reap_starter();
}

std::shared_ptr<LaunchedJob> ManagerClient::launch(const JobSpec& spec, const std::string& parent_port) {
  const Ticket ticket{++state_->tickets_issued};
  JobOrder order{spec, inheritable_environment(), descriptor_limit(), universe_size()};
  if (!parent_port.empty()) order.parent = state_->self;
  if (!inherited_shim_socket().empty() && is_resilient_rank()) make_host_names_portable(order.spec);
  if (!spec.standby) order.spec.standby = settings::standby.is_on();

  State::Launch launch{std::make_shared<SharedStatus>(), request::Launch{ticket, std::move(order), parent_port}};
  launch.status->set(std::make_shared<const JobStatus>());
  auto handle = std::make_shared<State::Handle>(state_, ticket, launch.status);
  state_->post([ticket, launch = std::move(launch)](State& state) mutable { state.submit(ticket, std::move(launch)); });
  return handle;
}

void ManagerClient::report_arrival() {
  withdraw_start_up_defaults();
  if (const char* uri = std::getenv(pmix_uri_variable)) hasten_pmix_socket(uri);
  state_->post(&State::arrive);
}

void ManagerClient::enrol(Bytes address, std::function<void(const membership::News&)> hear) {
  state_->post([address = std::move(address), hear = std::move(hear)](State& state) {
    state.address = address;
    state.hear = hear;
    state.arrive();
  });
}

void ManagerClient::ask(membership::Request request) {
  state_->post([request = ManagerRequest(std::move(request))](State& state) { state.send(request); });
}

std::optional<std::string> ManagerClient::parent_port() const { return state_->parent_port.get(); }

void ManagerClient::dismiss_manager(Callback gone) {
  state_->post([gone = std::move(gone)](State& state) {
    if (!state.channel) return gone();
    state.manager_gone = gone;
    state.send(request::Dismiss{});
  });
}

}  // namespace libdpm::rte
