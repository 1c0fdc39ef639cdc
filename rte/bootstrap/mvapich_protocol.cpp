// Tells which rank each connection belongs to, and runs the rounds of mvapich_rounds.hpp over them.

#include <deque>
#include <utility>

#include "rte/base/error.hpp"
#include "rte/bootstrap/mvapich_rounds.hpp"
#include "rte/bootstrap/protocol.hpp"

namespace libdpm::rte {
namespace {

constexpr int collectives_version = 8;
constexpr std::size_t abort_text_limit = 4096;

std::deque<const MvapichRound*> rounds_of(int version) {
  if (version == 3) return {&address_round, &closing_round};
  if (version == 5 || version == 6) return {&host_id_round, &resume_round, &address_round, &closing_round};
  if (version == collectives_version) return {&collective_round};
  return {};
}

class MvapichProtocol final : public BootstrapProtocol {
 public:
  explicit MvapichProtocol(ProtocolContext context) : context_(context), ranks_(context.job.size()) {}

  bool ranks_inherit_sockets() const override { return false; }

  Info variables(int rank, int endpoint) const override {
    return {{"MPIRUN_HOST", "127.0.0.1"},
            {"MPIRUN_PORT", std::to_string(endpoint)},
            {"MPIRUN_RANK", std::to_string(rank)},
            {"MPIRUN_NPROCS", std::to_string(ranks_.size())},
            {"MPIRUN_ID", std::to_string(context_.job.number())},
            {"MPIRUN_CONNECT_ONCE", "1"}};
  }

  void opened(Link link, std::optional<int>) override { newcomers_[link]; }

  void received(Link link, std::string_view bytes) override {
    if (const auto owner = owners_.find(link); owner != owners_.end()) return take(owner->second, bytes);
    std::string& inbox = newcomers_.at(link) += bytes;
    if (greeted_ < std::ssize(ranks_)) return greet(link, inbox);
    if (is_resuming()) return resume(link, inbox);
    const auto length = int_at(inbox, 2);
    if (length && inbox.size() >= 3 * sizeof(int) + std::min<std::size_t>(*length, abort_text_limit)) abort(inbox);
  }

  void closed(Link link) override {
    if (const auto owner = owners_.extract(link)) {
      const Rank& rank = ranks_[owner.mapped()];
      if (rank.link == link && !rank.done && !is_resuming()) context_.control.lost(owner.mapped());
    } else if (const auto newcomer = newcomers_.extract(link); greeted_ == std::ssize(ranks_)) {
      abort(newcomer.mapped());
    }
  }

 private:
  struct Rank {
    std::optional<Link> link;
    std::string inbox;
    /// Of its packet for this round, once that is whole.
    std::optional<std::size_t> packet_size;
    bool done = false;
  };

  /// In this round, a rank may hang up and come back on a new connection.
  bool is_resuming() const { return !rounds_.empty() && rounds_.front() == &resume_round; }

  void greet(Link link, std::string_view bytes) {
    const auto version = int_at(bytes, 0);
    const auto rank = int_at(bytes, 1);
    if (!version || !rank) return;
    if (greeted_++ == 0) rounds_ = rounds_of(version_ = *version);
    if (!context_.job.has_rank(*rank)) blame(*rank, "the job has no such rank");
    if (ranks_[*rank].link) blame(*rank, "it connected twice");
    if (rounds_.empty()) blame(*rank, fmt::format("it speaks version {}, not 3, 5, 6 or 8", *version));
    if (*version != version_) blame(*rank, fmt::format("it speaks version {}, and others {}", *version, version_));
    context_.control.joined(*rank);
    adopt(link, *rank, bytes.substr(2 * sizeof(int)));
  }

  void resume(Link link, std::string_view bytes) {
    const auto rank = int_at(bytes, 0);
    if (!rank) return;
    if (!context_.job.has_rank(*rank) || ranks_[*rank].packet_size) blame(*rank, "it was not due to connect again");
    adopt(link, *rank, bytes);
  }

  void adopt(Link link, int rank, std::string_view first_bytes) {
    const auto keeps_the_bytes = newcomers_.extract(link);
    owners_[link] = rank;
    ranks_[rank].link = link;
    take(rank, first_bytes);
  }

  /// The connection carried nothing; or the rank; or a code, the rank, a length and a text.
  void abort(std::string_view bytes) {
    auto rank = int_at(bytes, 1) ? int_at(bytes, 1) : int_at(bytes, 0);
    if (rank && !context_.job.has_rank(*rank)) rank.reset();
    const std::string_view text = bytes.substr(std::min(bytes.size(), 3 * sizeof(int)), abort_text_limit);
    context_.control.aborted(rank, 1, text.substr(0, text.find('\0')));
  }

  void take(int rank, std::string_view bytes) {
    if (ranks_[rank].done) blame(rank, "it spoke after start-up had ended");
    if (ranks_[rank].inbox.size() > 2 * mvapich_packet_limit) blame(rank, "it runs too far ahead of the other ranks");
    ranks_[rank].inbox += bytes;
    find_packet(rank);
    while (ready_ == std::ssize(ranks_)) end_round();
  }

  void find_packet(int index) {
    Rank& rank = ranks_[index];
    if (rank.packet_size || rank.done) return;
    std::optional<std::size_t> size;
    try {
      size = rounds_.front()->measure(rank.inbox, index, context_.job.size());
    } catch (const Error& error) {
      blame(index, error.what());
    }
    if (!size || *size > rank.inbox.size()) return;
    rank.packet_size = size;
    ++ready_;
    if (version_ != collectives_version) return;
    // Neither of these is answered, so the rank goes on without the others.
    const auto operation = PmgrOperation(int_at(rank.inbox, 0).value_or(0));
    if (operation == PmgrOperation::abort) context_.control.aborted(index, int_at(rank.inbox, 1).value_or(1), "");
    if (operation == PmgrOperation::close) release(index);
  }

  void end_round() {
    std::vector<std::string_view> packets;
    packets.reserve(ranks_.size());
    for (const Rank& rank : ranks_)
      packets.push_back(std::string_view(rank.inbox).substr(0, rank.packet_size.value_or(0)));
    const std::vector<std::string> replies = rounds_.front()->answer(packets);
    if (version_ != collectives_version) rounds_.pop_front();
    ready_ = 0;
    for (int index = 0; index < std::ssize(ranks_); ++index) {
      Rank& rank = ranks_[index];
      rank.inbox.erase(0, std::exchange(rank.packet_size, {}).value_or(0));
      if (rounds_.empty()) release(index);
      if (rank.link && !replies[index].empty()) context_.wire.send(*rank.link, replies[index]);
      find_packet(index);
    }
  }

  void release(int rank) {
    ranks_[rank].done = true;
    context_.control.left(rank);
  }

  [[noreturn]] static void blame(int rank, std::string_view fault) {
    fail(Failure::other, "rank {} broke the MVAPICH protocol: {}", rank, fault);
  }

  ProtocolContext context_;
  std::vector<Rank> ranks_;
  std::map<Link, int> owners_;
  /// What connections that have not named a rank have sent.
  std::map<Link, std::string> newcomers_;
  int version_ = 0;
  std::deque<const MvapichRound*> rounds_;
  int greeted_ = 0;
  /// How many ranks have a whole packet for this round.
  int ready_ = 0;
};

}  // namespace

std::unique_ptr<BootstrapProtocol> make_mvapich_protocol(ProtocolContext context) {
  return std::make_unique<MvapichProtocol>(context);
}

}  // namespace libdpm::rte
