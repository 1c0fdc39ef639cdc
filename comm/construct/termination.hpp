#pragma once

#include <list>
#include <optional>
#include <set>
#include <vector>

#include "comm/construct/census.hpp"
#include "comm/transport/packet.hpp"

namespace libdpm::comm {

/// What the members of a new communicator settle in one reduction, a bitwise or. Each field is zero on all ranks but
/// those that have something to say.
struct Terms {
  ContextId context;
  std::uint8_t has_problem = 0;
  /// The `high` of a merge: of the group that comes first among the members, and of the other.
  std::uint8_t high[2] = {};
  /// Where processes first come together in an intracommunicator.
  Census census;

  void serialize(auto& archive) { archive(context, has_problem, high[0], high[1], census); }
};

/// One voter's place. The leaders combine the terms among themselves, and each passes them down a tree in its own
/// failure domain.
struct Voter {
  /// At a leader: all the others.
  std::vector<ProcessName> leaders;
  std::optional<ProcessName> parent;
  std::vector<ProcessName> children;
};

/// The termination protocol of a vote that a failure has cut short, as a state machine without I/O. Some voters may
/// have the terms, and have returned to the program. Afterwards either all survivors have them, or none has.
///
/// - A voter with the terms tells them to all that it deals with, and is done when those have answered.
/// - One without them asks its parent, who answers once it has its verdict. The two end together, so that is sure.
/// - A leader without them asks the other leaders. It gives up when all have said no and nobody has ended meanwhile.
///
/// Nobody listens to a voter that it knows to have ended, and a leader says no only once it knows of every end that the
/// asker knew of. So those that have all said no can get the terms only from each other, and never will. Nobody takes
/// another's word for an end: a dying job's ranks find that healthy ones have hung up.
class Termination {
 public:
  struct Note {
    bool is_answer = false;
    /// The sender's, if it has them.
    std::optional<Terms> terms;
    /// In a question: the voters' failure domains that the asker knows to have ended, in ascending order.
    std::vector<ProcessName> ended;

    void serialize(auto& archive) { archive(is_answer, terms, ended); }
  };

  struct Letter {
    /// Who it is from, or for.
    ProcessName other;
    Note note;
  };

  explicit Termination(Voter voter) : voter_(std::move(voter)) {}

  /// These may come before begin().
  void hear(Letter letter) { inbox_.push_back(std::move(letter)); }

  /// Those whose questions are unanswered.
  std::vector<ProcessName> askers() const;

  /// This voter will pass no more terms on in the reduction. If it has not voted, nobody can have them.
  void begin(std::optional<Terms> terms, bool has_voted);

  /// What to send now. `ended` is as in a Note, and only grows.
  std::vector<Letter> advance(const std::vector<ProcessName>& ended);

  bool has_verdict() const { return has_verdict_; }
  /// Nothing if the vote has failed.
  const std::optional<Terms>& verdict() const { return terms_; }
  /// Nobody needs this voter any more, except to answer any question with a no.
  bool is_over() const { return is_over_; }

 private:
  void read_inbox(const std::vector<ProcessName>& ended);
  void next_round(const std::vector<ProcessName>& ended, std::vector<Letter>& out);
  void answer_questions(const std::vector<ProcessName>& ended, std::vector<Letter>& out);

  Voter voter_;
  std::optional<Terms> terms_;
  bool has_verdict_ = false;
  bool has_told_ = false;
  bool is_over_ = false;
  /// The ends that were known when it last asked.
  std::optional<std::vector<ProcessName>> asked_with_;
  std::set<ProcessName> awaited_;
  std::list<Letter> inbox_;
};

}  // namespace libdpm::comm
