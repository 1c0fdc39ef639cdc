#include "dpm/exchange.hpp"

#include <algorithm>

namespace libdpm::dpm {

using Outcome = Answer::Outcome;

bool Exchange::is_open(const rte::Secret& port) const { return std::ranges::count(ports_, port, &Port::secret) > 0; }

Exchange::Replies Exchange::close(const rte::Secret& port) {
  Replies replies;
  const auto open = std::ranges::find(ports_, port, &Port::secret);
  if (open == ports_.end()) return replies;
  for (const Waiting& waiting : open->queue) replies.push_back({waiting.from, {waiting.offer.number, Outcome::closed}});
  ports_.erase(open);
  return replies;
}

Exchange::Replies Exchange::close_all() {
  Replies replies;
  while (!ports_.empty()) std::ranges::move(close(rte::Secret(ports_.front().secret)), std::back_inserter(replies));
  return replies;
}

std::vector<rte::PortReport> Exchange::describe_ports() const {
  std::vector<rte::PortReport> reports;
  for (const Port& port : ports_) {
    rte::PortReport& report = reports.emplace_back();
    for (const Waiting& waiting : port.queue) ++(waiting.offer.role == Role::accept ? report.accepts : report.connects);
  }
  return reports;
}

Exchange::Replies Exchange::offer(ProcessName from, Offer offer, std::int64_t now) {
  const auto port = std::ranges::find(ports_, offer.port, &Port::secret);
  if (port == ports_.end()) return {{from, {offer.number, Outcome::closed}}};
  // An owner that was stopped reads an offer before the withdrawal that follows it.
  if (offer.expiry && *offer.expiry < now) return {{from, {offer.number, Outcome::withdrawn}}};

  std::list<Waiting>& queue = port->queue;
  if (queue.empty() || queue.front().offer.role == offer.role) {
    if (queue.size() == waiting_limit) return {{from, {offer.number, Outcome::crowded}}};
    queue.push_back({from, std::move(offer)});
    return {};
  }
  Waiting first = std::move(queue.front());
  queue.pop_front();
  const comm::ContextId context = offer.role == Role::accept ? offer.context : first.offer.context;
  Replies replies;
  replies.push_back({first.from, {first.offer.number, Outcome::paired, {context, std::move(offer.side)}}});
  replies.push_back({from, {offer.number, Outcome::paired, {context, std::move(first.offer.side)}}});
  return replies;
}

Exchange::Replies Exchange::withdraw(ProcessName from, std::uint64_t number) {
  for (Port& port : ports_) {
    const auto is_it = [&](const Waiting& waiting) { return waiting.from == from && waiting.offer.number == number; };
    if (port.queue.remove_if(is_it) > 0) return {{from, {number, Outcome::withdrawn}}};
  }
  return {};
}

void Exchange::forget(JobId ended) {
  for (Port& port : ports_) port.queue.remove_if([&](const Waiting& waiting) { return waiting.from.job == ended; });
}

}  // namespace libdpm::dpm
