#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "rte/client/membership_protocol.hpp"

namespace libdpm::rte {

/// The addresses and the ends of a resilient job's ranks, and who has been told which. It does no I/O.
///
/// An address goes only to those who ask for it, so the start of a job is linear in its size.
class Membership {
 public:
  using Tell = std::function<void(const membership::News&)>;

  explicit Membership(int size) : members_(size) {}

  /// The rank is told of all ends so far, and those who wait for its address get it.
  void enrol(int rank, Bytes address, Tell tell);
  void look_up(int asker, int rank);

  bool has_ended(int rank) const { return members_[rank].has_ended; }
  /// False if that rank had ended before: its first end stands. Others hear of it at the next spread_ends().
  bool end(membership::RankEnd end);
  void spread_ends();

 private:
  struct Member {
    std::optional<Bytes> address;
    /// Empty before it has enrolled, and after it has ended.
    Tell tell;
    /// How many of ends_ it has heard of.
    std::size_t told = 0;
    /// The ranks that wait for its address.
    std::vector<int> askers;
    bool has_ended = false;
  };

  /// Sends the rank these addresses, and the ends that it has not heard of.
  void update(int rank, std::vector<Bytes> addresses = {});

  std::vector<Member> members_;
  std::vector<membership::RankEnd> ends_;
};

}  // namespace libdpm::rte
