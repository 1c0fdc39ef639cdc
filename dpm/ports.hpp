#pragma once

#include <functional>
#include <map>
#include <memory>

#include "dpm/exchange.hpp"

namespace libdpm::dpm {

/// Asked while a root waits at a port. Gives the error to fail with once the wait should end.
using Interruption = std::function<std::optional<Error>()>;

/// This process's ports, and its visits to any process's. Any thread of the program's may call it, without the lock.
class Ports {
 public:
  Ports();

  /// Returns the port's name.
  std::string open();
  void close(std::string_view name);
  void close_all();

  /// Offers a side at a port, and waits to be paired. It gives up when `interruption` says so, which it does by
  /// `deadline` at the latest. A pairing that was made first still stands.
  comm::Task<comm::Meeting> meet(std::string name, Role role, comm::Roster side, Deadline deadline,
                                 Interruption interruption);

 private:
  /// Filled in under the lock, by whichever thread gets the news.
  struct Visit {
    std::optional<ProcessName> owner;
    std::optional<Answer> answer;
    std::optional<std::string> trouble;
  };

  void call_owner(const comm::Contact& port, const std::shared_ptr<Visit>& visit);
  void take_mail(comm::Peer& sender, ByteView content);
  void job_ended(const comm::Job& job);
  void send(Exchange::Replies replies);

  Exchange exchange_;
  /// By the number of their offer.
  std::map<std::uint64_t, std::shared_ptr<Visit>> visits_;
  std::uint64_t offers_ = 0;
};

}  // namespace libdpm::dpm
