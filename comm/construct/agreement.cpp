#include "comm/construct/agreement.hpp"

#include <algorithm>

namespace libdpm::comm {

Agreement::Agreement(int parties, int self, Ballot own) : self_(self), ballot_(std::move(own)) {
  for (int party = 0; party < parties; ++party) {
    if (party != self && !std::ranges::binary_search(ballot_.gone, party)) partners_.push_back(party);
  }
}

void Agreement::finish_round(std::span<const std::optional<Ballot>> heard) {
  is_over_ = ballot_.is_final;
  if (is_over_) return;
  const auto is_alike = [&](const auto& other) { return other && !other->is_final && other->gone == ballot_.gone; };
  if (std::ranges::all_of(heard, is_alike)) return decide(heard);

  std::vector<int> still_open;
  const Ballot* outcome = nullptr;
  for (std::size_t index = 0; index < heard.size(); ++index) {
    const std::optional<Ballot>& other = heard[index];
    if (!other) {
      ballot_.gone.push_back(partners_[index]);
    } else if (other->is_final) {
      outcome = &*other;
    } else {
      still_open.push_back(partners_[index]);
    }
  }
  partners_ = std::move(still_open);
  std::ranges::sort(ballot_.gone);
  if (outcome != nullptr) ballot_ = *outcome;
}

void Agreement::decide(std::span<const std::optional<Ballot>> heard) {
  std::vector<Ballot> all;
  for (const std::optional<Ballot>& other : heard) all.push_back(other.value_or(Ballot()));
  all.insert(all.begin() + (std::ranges::lower_bound(partners_, self_) - partners_.begin()), ballot_);
  const auto troubled = std::ranges::find_if(all, [](const Ballot& one) { return one.problem.has_value(); });
  ballot_.is_final = true;
  ballot_.context = all.front().context;
  if (troubled != all.end()) ballot_.problem = troubled->problem;
}

}  // namespace libdpm::comm
