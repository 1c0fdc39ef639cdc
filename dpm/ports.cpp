#include "dpm/ports.hpp"

#include <algorithm>

#include "comm/connection/connection_manager.hpp"
#include "dpm/port_name.hpp"
#include "rte/base/codec.hpp"
#include "rte/base/log.hpp"
#include "rte/base/overloaded.hpp"
#include "rte/base/text.hpp"

namespace libdpm::dpm {
namespace {

using comm::Locked;

/// How long a root that gives up waits to hear whether it was in time.
constexpr std::chrono::seconds withdrawal_grace(1);

std::string_view value_of(const Info& info, const char* key) {
  const auto entry = info.find(key);
  return entry == info.end() ? "" : rte::trim(entry->second);
}

/// Null if the keys ask for none.
std::shared_ptr<const rte::Address> listen_as_asked(comm::Network& network, const Info& info) {
  const std::string_view port_text = value_of(info, "ip_port");
  std::string_view ip = value_of(info, "ip_address");
  if (ip.starts_with('[') && ip.ends_with(']')) ip = ip.substr(1, ip.size() - 2);
  if (ip.empty() && port_text.empty()) return nullptr;
  const std::optional<std::uint16_t> port = port_text.empty() ? 0 : rte::parse_integer<std::uint16_t>(port_text);
  if (!port) fail(Failure::info_value, "the key ip_port is {}, but must be a number up to 65535", quote(port_text));
  std::shared_ptr<const rte::Address> address;
  try {
    network.on_helper([&] { address = network.connection_manager().listen(std::string(ip), *port); });
  } catch (const Error& error) {
    fail(Failure::info_value, "the keys ip_address and ip_port cannot be met: {}", error.what());
  }
  return address;
}

}  // namespace

/// One root's stay at a port. Whichever thread gets the news fills it in, under the lock.
class Ports::Visit {
 public:
  Visit(Ports& ports, const comm::BusinessCard& port, Offer offer)
      : ports_(ports),
        engine_(ports.engine_),
        offer_(std::move(offer)),
        call_(std::make_shared<comm::PortVisit>(comm::PortVisit{port})) {
    const Locked locked(engine_.progress_lock());
    ports.visits_[offer_.number = ++ports.offers_] = this;
    owner_ = &engine_.network().job(port.name.job)->peer(port.name.rank);
    if (owner_->is_running()) owner_->visit(call_);
  }
  Visit(const Visit&) = delete;
  ~Visit() {
    const Locked locked(engine_.progress_lock());
    ports_.visits_.erase(offer_.number);
    owner_.reset();
  }

  /// Whether the stay is over. It takes the lock.
  bool advance(bool is_interrupted) {
    if (is_interrupted && patience_ == never) patience_ = Clock::now() + withdrawal_grace;
    const Locked locked(engine_.progress_lock());
    if (!owner_->is_running()) call_->failure = owner_->error().what();
    if (!answer_ && !call_->failure) speak(is_interrupted);
    engine_.progress_lock().run_deferred_calls();
    const bool leaves = stage_ == Stage::given_up && !offer_.is_confirmed;
    if (!answer_ && !call_->failure && !leaves) return false;
    trouble = call_->failure;
    ports_.visits_.erase(offer_.number);
    return true;
  }

  void take(Answer answer) {
    if (answer.outcome != Answer::Outcome::asks_confirmation) {
      answer_ = std::move(answer);
    } else if (stage_ != Stage::given_up) {
      offer_.is_confirmed = true;
      ports_.post(owner_->name, Confirmation{offer_.number});
    }
  }

  // Once it is over.
  Answer take_answer() { return std::move(answer_).value_or(Answer{.outcome = Answer::Outcome::withdrawn}); }
  std::optional<std::string> trouble;

 private:
  enum class Stage { calling, offered, leaving, given_up };

  void speak(bool is_interrupted) {
    // Even a root that is out of time makes its offer, so that a timeout of 0 takes whoever is waiting.
    if (stage_ == Stage::calling && owner_->connection.is_open()) {
      stage_ = Stage::offered;
      ports_.post(owner_->name, offer_);
      rte::trace("waiting at the port");
    }
    if (stage_ == Stage::offered && is_interrupted) {
      stage_ = Stage::leaving;
      ports_.post(owner_->name, Withdrawal{offer_.number, false});
    }
    if (stage_ == Stage::given_up || !is_interrupted || Clock::now() < patience_) return;
    if (stage_ == Stage::leaving) ports_.post(owner_->name, Withdrawal{offer_.number, true});
    offer_.is_confirmed &= std::exchange(stage_, Stage::given_up) != Stage::calling;
  }

  Ports& ports_;
  comm::ProgressEngine& engine_;
  Offer offer_;
  std::shared_ptr<comm::PortVisit> call_;
  comm::PeerRef owner_;
  Stage stage_ = Stage::calling;
  Deadline patience_ = never;
  std::optional<Answer> answer_;
};

Ports::Ports(comm::ProgressEngine& engine) : engine_(engine) {
  const Locked locked(engine_.progress_lock());
  comm::ProgressEngine::Listeners& listeners = engine_.listeners;
  listeners.admits = [this](const rte::Secret& secret) { return exchange_.is_open(secret); };
  listeners.has_waiting_callers = [this] { return exchange_.has_waiting_connects(); };
  listeners.list_ports = [this] {
    std::vector<rte::PortReport> ports = exchange_.describe_ports();
    for (rte::PortReport& port : ports) port.name = port_name_without_secret(engine_.network().own_card());
    return ports;
  };
  listeners.job_ended.emplace_back([this](const comm::Job& job) { send(exchange_.forget(job.id)); });
  listeners.rank_ended.emplace_back([this](ProcessName name) { send(exchange_.forget(name.job, name.rank)); });
  listeners.mail[static_cast<int>(comm::Topic::exchange)] = std::bind_front(&Ports::take_mail, this);
}

std::string Ports::open(const Info& info) {
  comm::BusinessCard port = engine_.network().own_card();
  port.secret = rte::Secret::generate();
  const std::shared_ptr<const rte::Address> further = listen_as_asked(engine_.network(), info);
  const Locked locked(engine_.progress_lock());
  if (further) {
    port.address = *further;
    listening_.push_back({port.secret, further});
  }
  exchange_.open(port.secret);
  return port_name_of(port);
}

void Ports::close(std::string_view name) {
  const comm::BusinessCard port = parse_port_name(name);
  const Locked locked(engine_.progress_lock());
  if (!exchange_.is_open(port.secret)) fail(Failure::port, "this process has no such port open");
  listening_.remove_if([&](const Listening& listening) { return listening.port == port.secret; });
  send(exchange_.close(port.secret));
}

void Ports::close_all() {
  const Locked locked(engine_.progress_lock());
  send(exchange_.close_all());
}

void Ports::post(ProcessName to, const Mail& mail) { engine_.mail(to, comm::Topic::exchange, rte::encode(mail)); }

void Ports::send(Exchange::Replies replies) {
  for (Exchange::Reply& reply : replies) post(reply.to, std::move(reply.answer));
}

void Ports::take_mail(comm::Peer& sender, ByteView content) {
  Mail mail = rte::decode<Mail>(content);
  std::visit(Overloaded{
                 [&](Offer& offer) {
                   // The rest of the caller's job may have no other way here, and may come after the port is closed.
                   const auto listening = std::ranges::find(listening_, offer.port, &Listening::port);
                   if (listening != listening_.end() && sender.name.job != engine_.self().job) {
                     sender.job.listener = listening->address;
                   }
                   send(exchange_.offer(sender.name, std::move(offer)));
                 },
                 [&](Confirmation& confirmation) { send(exchange_.confirm(sender.name, confirmation)); },
                 [&](Withdrawal& withdrawal) { send(exchange_.withdraw(sender.name, withdrawal)); },
                 [&](Answer& answer) {
                   const auto visit = visits_.find(answer.number);
                   if (visit != visits_.end()) visit->second->take(std::move(answer));
                 },
             },
             mail);
}

comm::Task<comm::Meeting> Ports::meet(std::string name, Role role, comm::MemberList side, Interruption interruption) {
  const comm::BusinessCard port = parse_port_name(name);
  rte::trace("{} at a port of {}", role == Role::accept ? "accepting" : "connecting", to_string(port.name));
  const bool always_stays = !interruption || port.name == engine_.self();
  Visit visit(*this, port, {0, port.secret, role, engine_.new_context_id(), std::move(side), always_stays});
  std::optional<Error> interrupted;
  co_await comm::until([&] {
    if (interruption && !interrupted) interrupted = interruption();
    return visit.advance(interrupted.has_value());
  });

  Answer answer = visit.take_answer();
  if (answer.outcome == Answer::Outcome::paired) {
    // A firewall may let only the port's own address through.
    for (comm::BusinessCard& card : answer.meeting.others.cards) {
      if (card.name == port.name) card.address = port.address;
    }
    co_return std::move(answer.meeting);
  }
  if (answer.outcome == Answer::Outcome::crowded) {
    fail(Failure::port, "{} others are waiting at the port, which is the limit", Exchange::waiting_limit);
  }
  if (answer.outcome == Answer::Outcome::closed || visit.trouble) {
    fail(Failure::port, "cannot use the port of {}: {}", to_string(port.name), visit.trouble.value_or("it is closed"));
  }
  throw interrupted.value_or(Error(Failure::port, "the port's owner did not answer in time"));
}

}  // namespace libdpm::dpm
