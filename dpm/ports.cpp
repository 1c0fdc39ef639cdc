#include "dpm/ports.hpp"

#include "comm/transport/switchboard.hpp"
#include "dpm/port_name.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/log.hpp"
#include "rte/base/overloaded.hpp"

namespace libdpm::dpm {
namespace {

using comm::engine;
using comm::Locked;
using Mail = std::variant<Offer, Withdrawal, Answer>;

/// How long a root that gives up waits to hear whether it was in time.
constexpr std::chrono::seconds withdrawal_grace(1);

void post(ProcessName to, const Mail& mail) {
  const std::shared_ptr<comm::Job> job = engine().network().known_job(to.job);
  if (job) engine().mail(job->peer(to.rank), comm::Topic::exchange, rte::encode(mail));
}

const comm::Contact& own_contact() { return engine().network().switchboard().own_contact(); }

}  // namespace

Ports::Ports() {
  const Locked locked(engine().monitor());
  comm::Engine::Listeners& listeners = engine().listeners;
  listeners.admits = [this](const rte::Secret& secret) { return exchange_.is_open(secret); };
  listeners.list_ports = [this] {
    std::vector<rte::PortReport> ports = exchange_.describe_ports();
    for (rte::PortReport& port : ports) port.name = port_name_without_secret(own_contact());
    return ports;
  };
  listeners.job_ended.emplace_back([this](const comm::Job& job) { job_ended(job); });
  listeners.mail[static_cast<int>(comm::Topic::exchange)] = std::bind_front(&Ports::take_mail, this);
}

std::string Ports::open() {
  comm::Contact port = own_contact();
  port.secret = rte::Secret::generate();
  const Locked locked(engine().monitor());
  exchange_.open(port.secret);
  return port_name_of(port);
}

void Ports::close(std::string_view name) {
  const comm::Contact port = parse_port_name(name);
  const Locked locked(engine().monitor());
  if (!exchange_.is_open(port.secret)) fail(Failure::port, "this process has no such port open");
  send(exchange_.close(port.secret));
}

void Ports::close_all() {
  const Locked locked(engine().monitor());
  send(exchange_.close_all());
}

void Ports::send(Exchange::Replies replies) {
  for (Exchange::Reply& reply : replies) post(reply.to, std::move(reply.answer));
}

void Ports::take_mail(comm::Peer& sender, ByteView content) {
  Mail mail = rte::decode<Mail>(content);
  std::visit(Overloaded{
                 [&](Offer& offer) {
                   send(exchange_.offer(sender.name, std::move(offer), Clock::now().time_since_epoch().count()));
                 },
                 [&](Withdrawal& withdrawal) { send(exchange_.withdraw(sender.name, withdrawal.number)); },
                 [&](Answer& answer) {
                   const auto visit = visits_.find(answer.number);
                   if (visit != visits_.end()) visit->second->answer = std::move(answer);
                 },
             },
             mail);
}

void Ports::job_ended(const comm::Job& job) {
  exchange_.forget(job.id);
  for (const auto& [number, visit] : visits_) {
    if (visit->owner && visit->owner->job == job.id) visit->trouble = job.error().what();
  }
}

void Ports::call_owner(const comm::Contact& port, const std::shared_ptr<Visit>& visit) {
  const std::shared_ptr<comm::Job> job = engine().network().known_job(port.name.job);
  if (job && !job->is_running()) {
    visit->trouble = job->error().what();
  } else if (port.name == engine().self() ||
             (job && job->peers.contains(port.name.rank) && job->peer(port.name.rank).link != nullptr)) {
    visit->owner = port.name;
  } else {
    engine().network().helper().loop().post([port, visit] {
      const Locked locked(engine().monitor());
      engine().network().switchboard().call(
          port, [visit](comm::Peer& owner) { visit->owner = owner.name; },
          [visit](const std::string& reason) { visit->trouble = reason; });
    });
  }
}

comm::Task<comm::Meeting> Ports::meet(std::string name, Role role, comm::Roster side, Deadline deadline,
                                      Interruption interruption) {
  const comm::Contact port = parse_port_name(name);
  rte::trace("{} at a port of {}", role == Role::accept ? "accepting" : "connecting", to_string(port.name));
  Offer offer{0, port.secret, role, engine().new_context_id(), std::move(side)};
  if (deadline != never && port.address.host == own_contact().address.host) {
    offer.expiry = (deadline + withdrawal_grace).time_since_epoch().count();
  }
  const auto visit = std::make_shared<Visit>();
  std::unique_lock lock(engine().monitor());
  const std::uint64_t number = offer.number = ++offers_;
  visits_[number] = visit;
  call_owner(port, visit);
  lock.unlock();

  std::optional<Error> interrupted;
  bool is_offered = false;
  bool is_withdrawn = false;
  Deadline patience = never;
  co_await comm::until([&] {
    if (!interrupted && (interrupted = interruption())) patience = Clock::now() + withdrawal_grace;
    const Locked locked(engine().monitor());
    if (visit->answer || visit->trouble) return true;
    // Even a root that is out of time makes its offer, so that a timeout of 0 takes whoever is waiting.
    if (visit->owner && !std::exchange(is_offered, true)) {
      post(*visit->owner, std::move(offer));
      rte::trace("waiting at the port");
    }
    if (is_offered && interrupted && !std::exchange(is_withdrawn, true)) post(*visit->owner, Withdrawal{number});
    engine().monitor().run_chores();
    return visit->answer || (interrupted && Clock::now() >= patience);
  });

  lock.lock();
  visits_.erase(number);
  const Answer::Outcome outcome = visit->answer ? visit->answer->outcome : Answer::Outcome::withdrawn;
  if (outcome == Answer::Outcome::paired) {
    comm::Meeting meeting = std::move(visit->answer->meeting);
    lock.unlock();
    co_return meeting;
  }
  const std::optional<std::string> trouble = visit->trouble;
  lock.unlock();
  if (outcome == Answer::Outcome::crowded) {
    fail(Failure::port, "{} others are waiting at the port, which is the limit", Exchange::waiting_limit);
  }
  if (outcome == Answer::Outcome::closed || trouble) {
    fail(Failure::port, "cannot use the port of {}: {}", to_string(port.name), trouble.value_or("it is closed"));
  }
  throw interrupted.value_or(Error(Failure::port, "the port's owner did not answer in time"));
}

}  // namespace libdpm::dpm
