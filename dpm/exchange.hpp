#pragma once

#include <array>
#include <functional>
#include <list>
#include <variant>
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
  comm::MemberList side;
  /// The sender will not leave without an answer, so it need not be asked to confirm.
  bool is_confirmed = false;

  void serialize(auto& archive) { archive(number, port, role, context, side, is_confirmed); }
};

/// The sender of an offer is still there, and from now on waits for the answer.
struct Confirmation {
  std::uint64_t number = 0;
  void serialize(auto& archive) { archive(number); }
};

/// Takes an offer back, unless it has been answered.
struct Withdrawal {
  std::uint64_t number = 0;
  /// Otherwise the offer stays for as long as somebody of the other role is waiting.
  bool is_final = false;
  void serialize(auto& archive) { archive(number, is_final); }
};

/// Each offer gets exactly one, after at most one that asks for its Confirmation.
struct Answer {
  enum class Outcome : std::uint8_t { paired, withdrawn, closed, crowded, asks_confirmation };

  std::uint64_t number = 0;
  Outcome outcome = Outcome::paired;
  comm::Meeting meeting;

  void serialize(auto& archive) { archive(number, outcome, meeting); }
};

using Mail = std::variant<Offer, Confirmation, Withdrawal, Answer>;

/// The open ports of one process, and the roots that wait at them, as a state machine without I/O.
///
/// It alone decides whether an offer was paired or withdrawn, and pairs only those that are confirmed. A root that has
/// not confirmed may leave when it likes, and one that has waits for the decision. So both sides always agree, however
/// late this process reads its mail.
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

  bool has_waiting_connects() const;

  /// Pairs accepts and connects in order of arrival.
  Replies offer(ProcessName from, Offer offer);
  Replies confirm(ProcessName from, Confirmation confirmation);
  Replies withdraw(ProcessName from, Withdrawal withdrawal);
  /// That failure domain has ended.
  Replies forget(JobId job, int rank = whole_job);

 private:
  struct Waiting {
    ProcessName from;
    Offer offer;
    bool was_asked = false;
    bool is_leaving = false;
  };

  struct Port {
    rte::Secret secret;
    /// By Role.
    std::array<std::list<Waiting>, 2> queues;
  };

  /// Applies the change to that offer, if it is waiting. The change says whether the offer is withdrawn.
  Replies change(ProcessName from, std::uint64_t number, const std::function<bool(Waiting&)>& change);
  static void match(Port& port, Replies& replies);

  std::list<Port> ports_;
};

}  // namespace libdpm::dpm
