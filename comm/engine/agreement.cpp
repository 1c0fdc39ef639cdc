#include "comm/engine/agreement.hpp"

#include <algorithm>
#include <utility>

namespace libdpm::comm {

// To count a ballot twice changes nothing, so an orphan may repeat what its dead parent has already passed on.
void Ballot::combine_with(const Ballot& other) {
  flags[0] &= other.flags[0];
  flags[1] &= other.flags[1];
  acknowledged = acknowledged.intersection(other.acknowledged);
  if (!problem) problem = other.problem;
  if (content.empty()) content = other.content;
}

void Agreement::enter(int self, int size, Ballot own) {
  self_ = self;
  size_ = size;
  contributions_ = std::move(own);
}

std::vector<Agreement::Letter> Agreement::advance(const MemberSet& ended, const MemberSet& failed) {
  std::vector<Letter> out;
  if (size_ == 0 || is_decided_) return out;
  read_inbox(ended);
  const SurvivorTree tree(self_, size_, ended);
  if (committed_by_ != nobody) {
    commit(tree, out);
    return out;
  }
  if (!proposal_ && !std::ranges::all_of(tree.children, [&](int child) { return reports_.contains(child); }))
    return out;

  if (!tree.parent && !proposal_) {
    proposal_ = contributions_;
    proposal_->ended = ended;
    proposal_->failed = failed;
  }
  if (!tree.parent && proposer_ != self_) hold_proposal_of(self_);
  bool is_acknowledged = has_proposal();
  for (const int child : tree.children) {
    if (proposal_ && proposed_to_.insert(child).second)
      out.push_back({child, {Step::proposal, proposer_, proposal_, ended}});
    const auto report = reports_.find(child);
    is_acknowledged &= report != reports_.end() && report->second == proposer_;
  }
  if (tree.parent) {
    report(*tree.parent, is_acknowledged, ended, out);
  } else if (is_acknowledged) {
    commit(tree, out);
  }
  return out;
}

void Agreement::read_inbox(const MemberSet& ended) {
  std::erase_if(inbox_, [&](const Letter& letter) {
    if (ended.contains(letter.member)) return true;
    if (!ended.includes(letter.note.ended)) return false;
    read(letter);
    return true;
  });
}

void Agreement::read(const Letter& letter) {
  const Note& note = letter.note;
  if (note.step == Step::commit) {
    if (proposal_) committed_by_ = letter.member;
  } else if (note.step != Step::proposal) {
    if (note.ballot) contributions_.combine_with(*note.ballot);
    reports_[letter.member] = note.proposer;
  } else if (note.ballot && note.proposer > proposer_) {
    // A root has a higher number than those before it.
    proposal_ = note.ballot;
    hold_proposal_of(note.proposer);
  }
}

void Agreement::hold_proposal_of(int proposer) {
  proposer_ = proposer;
  proposed_to_.clear();
}

void Agreement::report(int parent, bool is_acknowledged, const MemberSet& ended, std::vector<Letter>& out) {
  const bool is_new_parent = std::exchange(reported_to_, parent) != parent;
  if (!is_new_parent && (!is_acknowledged || acknowledged_proposer_ == proposer_)) return;
  acknowledged_proposer_ = is_acknowledged ? proposer_ : nobody;
  Note note{proposal_ ? Step::acknowledgement : Step::contribution, acknowledged_proposer_, {}, ended};
  if (is_new_parent) note.ballot = contributions_;
  out.push_back({parent, std::move(note)});
}

void Agreement::commit(const SurvivorTree& tree, std::vector<Letter>& out) {
  is_decided_ = true;
  for (const int member : tree.neighbours()) {
    if (member != committed_by_) out.push_back({member});
  }
  for (const Letter& unread : inbox_) out.push_back({unread.member});
}

MemberSet Agreement::reported_ends() const {
  MemberSet members;
  for (const Letter& letter : inbox_) {
    for (const MemberSet::Range& range : letter.note.ended.ranges()) members.add(range);
  }
  return members;
}

std::optional<Agreement::Note> Agreement::late_answer(Step step) {
  return step == Step::commit ? std::nullopt : std::optional(Note());
}

}  // namespace libdpm::comm
