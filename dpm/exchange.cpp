#include "dpm/exchange.hpp"

#include <algorithm>

namespace libdpm::dpm {
namespace {

using Outcome = Answer::Outcome;
constexpr auto accepts = static_cast<std::size_t>(Role::accept);
constexpr auto connects = static_cast<std::size_t>(Role::connect);

}  // namespace

bool Exchange::is_open(const rte::Secret& port) const { return std::ranges::count(ports_, port, &Port::secret) > 0; }

Exchange::Replies Exchange::close(const rte::Secret& port) {
  Replies replies;
  const auto open = std::ranges::find(ports_, port, &Port::secret);
  if (open == ports_.end()) return replies;
  for (const std::list<Waiting>& queue : open->queues) {
    for (const Waiting& waiting : queue) replies.push_back({waiting.from, {waiting.offer.number, Outcome::closed}});
  }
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
    report.accepts = port.queues[accepts].size();
    report.connects = port.queues[connects].size();
  }
  return reports;
}

bool Exchange::has_waiting_connects() const {
  return std::ranges::any_of(ports_, [](const Port& port) { return !port.queues[connects].empty(); });
}

Exchange::Replies Exchange::offer(ProcessName from, Offer offer) {
  const auto port = std::ranges::find(ports_, offer.port, &Port::secret);
  if (port == ports_.end()) return {{from, {offer.number, Outcome::closed}}};
  std::list<Waiting>& queue = port->queues[offer.role == Role::accept ? accepts : connects];
  if (queue.size() == waiting_limit) return {{from, {offer.number, Outcome::crowded}}};
  queue.push_back({from, std::move(offer)});
  Replies replies;
  match(*port, replies);
  return replies;
}

Exchange::Replies Exchange::confirm(ProcessName from, Confirmation confirmation) {
  return change(from, confirmation.number, [](Waiting& waiting) {
    waiting.offer.is_confirmed = true;
    return false;
  });
}

Exchange::Replies Exchange::withdraw(ProcessName from, Withdrawal withdrawal) {
  return change(from, withdrawal.number, [&](Waiting& waiting) {
    waiting.is_leaving = true;
    return withdrawal.is_final;
  });
}

Exchange::Replies Exchange::change(ProcessName from, std::uint64_t number,
                                   const std::function<bool(Waiting&)>& change) {
  const auto is_it = [&](const Waiting& waiting) { return waiting.from == from && waiting.offer.number == number; };
  Replies replies;
  for (Port& port : ports_) {
    for (std::list<Waiting>& queue : port.queues) {
      const auto waiting = std::ranges::find_if(queue, is_it);
      if (waiting == queue.end()) continue;
      if (change(*waiting)) {
        queue.erase(waiting);
        replies.push_back({from, {number, Outcome::withdrawn}});
      }
      match(port, replies);
      return replies;
    }
  }
  return replies;
}

Exchange::Replies Exchange::forget(JobId job, int rank) {
  const auto has_ended = [&](const Waiting& one) {
    return one.from.job == job && (rank == whole_job || one.from.rank == rank);
  };
  Replies replies;
  for (Port& port : ports_) {
    std::size_t gone = 0;
    for (auto& queue : port.queues) gone += queue.remove_if(has_ended);
    if (gone > 0) match(port, replies);
  }
  return replies;
}

void Exchange::match(Port& port, Replies& replies) {
  while (!port.queues[accepts].empty() && !port.queues[connects].empty()) {
    Waiting &accept = port.queues[accepts].front(), &connect = port.queues[connects].front();
    for (Waiting* waiting : {&accept, &connect}) {
      if (waiting->offer.is_confirmed || std::exchange(waiting->was_asked, true)) continue;
      replies.push_back({waiting->from, {waiting->offer.number, Outcome::asks_confirmation}});
    }
    if (!accept.offer.is_confirmed || !connect.offer.is_confirmed) return;
    const comm::ContextId context = accept.offer.context;
    replies.push_back({connect.from, {connect.offer.number, Outcome::paired, {context, std::move(accept.offer.side)}}});
    replies.push_back({accept.from, {accept.offer.number, Outcome::paired, {context, std::move(connect.offer.side)}}});
    for (std::list<Waiting>& queue : port.queues) queue.pop_front();
  }
  for (std::list<Waiting>& queue : port.queues) {
    queue.remove_if([&](const Waiting& waiting) {
      if (waiting.is_leaving) replies.push_back({waiting.from, {waiting.offer.number, Outcome::withdrawn}});
      return waiting.is_leaving;
    });
  }
}

}  // namespace libdpm::dpm
