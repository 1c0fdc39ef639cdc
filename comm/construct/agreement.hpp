#pragma once

#include <optional>
#include <span>
#include <vector>

#include "comm/transport/packet.hpp"
#include "rte/base/error.hpp"

namespace libdpm::comm {

/// What a party says in one round.
struct Ballot {
  /// It is the outcome, and the sender's last word.
  bool is_final = false;
  /// The parties that the sender has found gone, in ascending order.
  std::vector<std::int32_t> gone;
  /// The sender's own. In an outcome: the context of the lowest party left, and the lowest one's problem that has one.
  ContextId context;
  std::optional<Error> problem;

  void serialize(auto& archive) { archive(is_final, gone, context, problem); }
};

/// Parties, any of which may fail at any time, agree on which of them are left. It is an engine without I/O.
///
/// In each round a party sends its ballot to every partner, and hears from each, or finds it gone. It decides when all
/// its partners name the very parties that it had found gone itself, or when one of them has decided. It then passes
/// the outcome on in one last round. Without a failure that makes two rounds.
///
/// Nobody takes another's word for who is gone. A job dies rank by rank, so its party may live on for a while, find
/// that healthy ones have hung up, and say so. Why the survivors still agree:
/// - A party that decides first has heard the same from all who are left, so these include every survivor.
/// - An outcome passes only to parties that are left in it, and one that passes it on casts no open ballot. So a later
///   decision is made only among parties that have stopped listening to all who hold an earlier one.
class Agreement {
 public:
  /// In its own ballot, `gone` is what this party knows at the start.
  Agreement(int parties, int self, Ballot own);

  bool is_over() const { return is_over_; }
  /// What to send in this round. Once it is over, the outcome.
  const Ballot& ballot() const { return ballot_; }
  /// In ascending order.
  const std::vector<int>& partners() const { return partners_; }

  /// Takes the ballot of each partner, or nothing for one that is gone.
  void finish_round(std::span<const std::optional<Ballot>> heard);

 private:
  void decide(std::span<const std::optional<Ballot>> heard);

  int self_;
  Ballot ballot_;
  std::vector<int> partners_;
  bool is_over_ = false;
};

}  // namespace libdpm::comm
