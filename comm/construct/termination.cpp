#include "comm/construct/termination.hpp"

#include <algorithm>

namespace libdpm::comm {

std::vector<ProcessName> Termination::askers() const {
  std::vector<ProcessName> names;
  for (const auto& [sender, note] : inbox_) {
    if (!note.is_answer) names.push_back(sender);
  }
  return names;
}

void Termination::begin(std::optional<Terms> terms, bool has_voted) {
  terms_ = terms;
  has_verdict_ = terms || !has_voted;
}

std::vector<Termination::Letter> Termination::advance(const std::vector<ProcessName>& ended) {
  std::vector<Letter> out;
  read_inbox(ended);
  while (awaited_.empty() && !is_over_) next_round(ended, out);
  answer_questions(ended, out);
  return out;
}

// Leaves only questions in it.
void Termination::read_inbox(const std::vector<ProcessName>& ended) {
  const auto has_ended = [&](ProcessName name) { return std::ranges::binary_search(ended, failure_domain_of(name)); };
  std::erase_if(awaited_, has_ended);
  inbox_.remove_if([&](const Letter& letter) { return has_ended(letter.other); });
  for (const auto& [sender, note] : inbox_) {
    if (note.is_answer) awaited_.erase(sender);
    if (note.terms && !has_verdict_) begin(note.terms, true);
  }
  inbox_.remove_if([](const Letter& letter) { return letter.note.is_answer; });
}

void Termination::next_round(const std::vector<ProcessName>& ended, std::vector<Letter>& out) {
  if (!has_verdict_ && asked_with_ && (voter_.parent || *asked_with_ == ended)) has_verdict_ = true;
  is_over_ = has_verdict_ && (!terms_ || has_told_);
  if (is_over_) return;

  const auto ask = [&](ProcessName other) {
    if (std::ranges::binary_search(ended, failure_domain_of(other))) return;
    awaited_.insert(other);
    out.push_back({other, {false, terms_, ended}});
  };
  asked_with_ = ended;
  has_told_ = terms_.has_value();
  std::ranges::for_each(voter_.leaders, ask);
  if (voter_.parent && !terms_) ask(*voter_.parent);
  if (terms_) std::ranges::for_each(voter_.children, ask);
}

void Termination::answer_questions(const std::vector<ProcessName>& ended, std::vector<Letter>& out) {
  inbox_.remove_if([&](const Letter& question) {
    const bool is_from_child = std::ranges::count(voter_.children, question.other) > 0;
    if (!has_verdict_ && (is_from_child || !std::ranges::includes(ended, question.note.ended))) return false;
    out.push_back({question.other, {true, terms_}});
    return true;
  });
}

}  // namespace libdpm::comm
