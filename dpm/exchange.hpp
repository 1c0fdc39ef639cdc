#pragma once

#include <list>
#include <optional>
#include <vector>

#include "comm/construct/side.hpp"
#include "rte/inspect/reporter.hpp"

namespace libdpm::dpm {

enum class Role : std::uint8_t { accept, connect };

/// A root publishes its side at a port, and asks for the other's.
struct Offer {
  /// Tells the sender's offers apart.
  std::uint64_t number = 0;
  rte::Secret port;
  Role role = Role::connect;
  /// An accept's is the one that counts.
  comm::ContextId context;
  comm::Roster side;
  /// When the sender will have stopped listening, on the clock that it shares with an exchange on its own host.
  std::optional<std::int64_t> expiry;

  void serialize(auto& archive) { archive(number, port, role, context, side, expiry); }
};

/// Takes an offer back, unless it has been answered.
struct Withdrawal {
  std::uint64_t number = 0;
  void serialize(auto& archive) { archive(number); }
};

/// Each offer gets exactly one.
struct Answer {
  enum class Outcome : std::uint8_t { paired, withdrawn, closed, crowded };

  std::uint64_t number = 0;
  Outcome outcome = Outcome::paired;
  comm::Meeting meeting;

  void serialize(auto& archive) { archive(number, outcome, meeting); }
};

/// The open ports of one process, and the roots that wait at them, as an engine without I/O. It alone decides whether
/// an offer was paired or withdrawn, so both sides always agree on that.
class Exchange {
 public:
  /// Each holds a socket open, and a busy server is more likely to run out of those first.
  static constexpr std::size_t waiting_limit = 4096;

  struct Reply {
    ProcessName to;
    Answer answer;
  };
  using Replies = std::vector<Reply>;

  void open(const rte::Secret& port) { ports_.push_back({port}); }
  bool is_open(const rte::Secret& port) const;
  Replies close(const rte::Secret& port);
  Replies close_all();
  /// For each open port, how many wait at it. The names are left empty.
  std::vector<rte::PortReport> describe_ports() const;

  /// Pairs accepts and connects in order of arrival.
  Replies offer(ProcessName from, Offer offer, std::int64_t now);
  Replies withdraw(ProcessName from, std::uint64_t number);
  void forget(JobId ended);

 private:
  struct Waiting {
    ProcessName from;
    Offer offer;
  };

  struct Port {
    rte::Secret secret;
    /// All in the same role.
    std::list<Waiting> queue;
  };

  std::list<Port> ports_;
};

}  // namespace libdpm::dpm
