#pragma once

#include <boost/container/flat_map.hpp>
#include <boost/container/flat_set.hpp>

#include <optional>
#include <vector>

#include "comm/engine/survivor_tree.hpp"
#include "comm/transport/packet.hpp"
#include "rte/base/error.hpp"

namespace libdpm::comm {

/// What a member brings to an agreement, and what all take from it.
struct Ballot {
  /// Combined with a bitwise and: one for each group of an intercommunicator.
  std::int32_t flags[2] = {~0, ~0};
  /// The failures that every contributor has acknowledged.
  MemberSet acknowledged;
  /// Of these three, one contributor's stands. That is one that has a problem, or content, if any has.
  ContextId context;
  std::optional<Error> problem;
  Bytes content;

  /// Only in a decision. They include all that any contributor knew of, and every member that has not contributed.
  MemberSet ended;
  MemberSet failed;

  void combine_with(const Ballot& other);
  void serialize(auto& archive) { archive(flags[0], flags[1], acknowledged, context, problem, content, ended, failed); }
};

/// One member's part in a consensus that any of them may die in, as a state machine without I/O. Every member that
/// decides has the same decision, even one that dies afterwards.
///
/// It takes four passes over the SurvivorTree, so 4 log N rounds:
///
///     contribution (up)    proposal (down)    acknowledgement (up)    commit (down)
///
/// An orphan repeats its last word to its new parent. A new root proposes again, in its own name, the proposal that it
/// holds, and makes a new one only if it holds none. That is safe because a commit means that every survivor holds the
/// proposal. For the same reason a member that has decided keeps nothing: it answers any question with a commit.
///
/// Nobody takes another's word for an end. A job dies rank by rank, so a rank may live on for a while, find that
/// healthy ones have hung up, and act on that. So a note says which ends its sender knew of, and waits until the
/// receiver knows of them too.
class Agreement {
 public:
  enum class Step : std::uint8_t { contribution, proposal, acknowledgement, commit };
  static constexpr std::int32_t nobody = -1;
  /// The sender of a late answer.
  static constexpr std::int32_t anybody = -2;

  struct Note {
    Step step = Step::commit;
    /// In a proposal: its root. In an acknowledgement: the root whose proposal the whole subtree holds, if any.
    std::int32_t proposer = nobody;
    /// The proposal. Or, in the first note to a parent, the contributions of the sender's subtree.
    std::optional<Ballot> ballot;
    MemberSet ended;

    void serialize(auto& archive) { archive(step, proposer, ballot, ended); }
  };

  struct Letter {
    /// Who it is from, or for.
    int member = 0;
    Note note;
  };

  void enter(int self, int size, Ballot own);
  /// These may come before enter(). Those of one sender come in the order sent.
  void hear(Letter letter) { inbox_.push_back(std::move(letter)); }

  /// What to send now. The two sets only grow.
  std::vector<Letter> advance(const MemberSet& ended, const MemberSet& failed);

  /// Every member has entered or ended.
  bool has_proposal() const { return proposal_.has_value(); }
  /// Null until then. Afterwards it is of no more use.
  const Ballot* decision() const { return is_decided_ ? &*proposal_ : nullptr; }
  /// The ends that the unread notes tell of.
  MemberSet reported_ends() const;

  /// Whether the step comes only to a member that has entered. If it finds no agreement, that is over, and not yet to
  /// come.
  static bool follows_entry(Step step) { return step != Step::contribution; }
  /// What a member says to a step once it has decided.
  static std::optional<Note> late_answer(Step step);

 private:
  void read_inbox(const MemberSet& ended);
  void read(const Letter& letter);
  void hold_proposal_of(int proposer);
  void report(int parent, bool is_acknowledged, const MemberSet& ended, std::vector<Letter>& out);
  void commit(const SurvivorTree& tree, std::vector<Letter>& out);

  int self_ = 0;
  int size_ = 0;
  std::vector<Letter> inbox_;
  /// This member's own, and those that have come up to it.
  Ballot contributions_;
  /// Those that have contributed, each with the last proposer that it has acknowledged.
  boost::container::flat_map<int, int> reports_;
  std::optional<Ballot> proposal_;
  int proposer_ = nobody;
  /// Those that have been sent this proposer's proposal.
  boost::container::flat_set<int> proposed_to_;
  int reported_to_ = nobody;
  int acknowledged_proposer_ = nobody;
  int committed_by_ = nobody;
  bool is_decided_ = false;
};

}  // namespace libdpm::comm
