#include "rte/bootstrap/mvapich_rounds.hpp"

#include <cstring>

#include "rte/base/error.hpp"

namespace libdpm::rte {
namespace {

using Packets = std::span<const std::string_view>;
using Replies = std::vector<std::string>;
using Size = std::optional<std::size_t>;
using enum PmgrOperation;

constexpr std::size_t word = sizeof(int);

std::string bytes_of_int(int value) { return {reinterpret_cast<const char*>(&value), word}; }
std::string_view word_at(std::string_view bytes, std::size_t index) { return bytes.substr(index * word, word); }

/// All packets without their first `header` bytes, in rank order.
std::string bodies(Packets packets, std::size_t header) {
  std::string all;
  for (const std::string_view packet : packets) all += packet.substr(header);
  return all;
}

void require_length(std::optional<int> length, std::size_t expected, std::string_view what) {
  if (length && std::size_t(*length) != expected)
    fail(Failure::other, "its {} has {} bytes, not {}", what, *length, expected);
}

/// The length of one rank's block, of which a reply may hold one from every rank.
std::size_t block_length(int length, int ranks) {
  if (length < 0 || std::size_t(length) > mvapich_packet_limit / ranks) {
    fail(Failure::other, "it sends blocks of {} bytes, and the limit is {}", length, mvapich_packet_limit / ranks);
  }
  return length;
}

Size measure_one_int(std::string_view, int, int) { return word; }

Size measure_host_id(std::string_view bytes, int, int) {
  require_length(int_at(bytes, 0), word, "host id");
  return 2 * word;
}

/// A length and N+1 ints: a queue pair for each peer, with the rank's LID in its own place, then its host id.
/// Then a length and the process id.
Size measure_addresses(std::string_view bytes, int, int ranks) {
  require_length(int_at(bytes, 0), (ranks + 1) * word, "address table");
  const auto pid_length = int_at(bytes, ranks + 2);
  if (!pid_length) return {};
  return (ranks + 3) * word + block_length(*pid_length, ranks);
}

Replies answer_addresses(Packets packets) {
  const std::size_t ranks = packets.size();
  std::string lids;
  std::string host_ids;
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    lids += word_at(packets[rank], 1 + rank);
    host_ids += word_at(packets[rank], 1 + ranks);
  }
  const std::string tail = host_ids + bodies(packets, (ranks + 3) * word);
  Replies replies(ranks, lids);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    for (std::size_t peer = 0; peer < ranks; ++peer) {
      replies[rank] += peer == rank ? bytes_of_int(-1) : word_at(packets[peer], 1 + rank);
    }
    replies[rank] += tail;
  }
  return replies;
}

Replies answer_with_ranks(Packets packets) {
  Replies replies;
  for (int rank = 0; rank < std::ssize(packets); ++rank) replies.push_back(bytes_of_int(rank));
  return replies;
}

bool is_rooted(PmgrOperation operation) { return operation == bcast || operation == gather || operation == scatter; }

/// The opcode, the root if there is one, and the block length: what all ranks must agree on.
std::size_t header_size(PmgrOperation operation) {
  return (is_rooted(operation) ? 3 : operation == allgather || operation == alltoall ? 2 : 1) * word;
}

Size measure_collective(std::string_view bytes, int rank, int ranks) {
  const auto code = int_at(bytes, 0);
  if (!code) return {};
  if (*code < 0 || *code > int(alltoall)) fail(Failure::other, "{} is not an operation", *code);
  const auto operation = PmgrOperation(*code);
  if (operation == open || operation == abort) return 2 * word;
  if (operation == close || operation == barrier) return word;

  const std::size_t header = header_size(operation);
  const auto length = int_at(bytes, header / word - 1);
  if (!length) return {};
  const std::size_t block = block_length(*length, ranks);
  const int root = is_rooted(operation) ? int_at(bytes, 1).value_or(0) : rank;
  if (root < 0 || root >= ranks) fail(Failure::other, "it names rank {} as the root", root);
  if (rank != root && operation != gather) return header;
  return header + (operation == scatter || operation == alltoall ? ranks * block : block);
}

Replies answer_collective(Packets packets) {
  const std::size_t ranks = packets.size();
  const auto operation = PmgrOperation(int_at(packets[0], 0).value_or(0));
  const std::size_t header = header_size(operation);
  for (std::size_t rank = 1; rank < ranks; ++rank) {
    if (packets[rank].starts_with(packets[0].substr(0, header))) continue;
    fail(Failure::other, "rank {} broke the MVAPICH protocol: its operation, root or size is not rank 0's", rank);
  }
  if (operation == barrier) return {ranks, bytes_of_int(int(barrier))};
  if (operation == allgather) return {ranks, bodies(packets, header)};

  const int root = is_rooted(operation) ? int_at(packets[0], 1).value_or(0) : 0;
  const std::size_t block = int_at(packets[0], header / word - 1).value_or(0);
  Replies replies(ranks);
  if (operation == gather) replies[root] = bodies(packets, header);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    if (operation == bcast) replies[rank] = packets[root].substr(header);
    if (operation == scatter) replies[rank] = packets[root].substr(header + rank * block, block);
    if (operation != alltoall) continue;
    for (const std::string_view packet : packets) replies[rank] += packet.substr(header + rank * block, block);
  }
  return replies;
}

}  // namespace

const MvapichRound host_id_round{measure_host_id,
                                 [](Packets packets) { return Replies(packets.size(), bodies(packets, word)); }};
const MvapichRound resume_round{measure_one_int, [](Packets packets) { return Replies(packets.size()); }};
const MvapichRound address_round{measure_addresses, answer_addresses};
const MvapichRound closing_round{measure_one_int, answer_with_ranks};
const MvapichRound collective_round{measure_collective, answer_collective};

std::optional<int> int_at(std::string_view bytes, std::size_t index) {
  if (bytes.size() < (index + 1) * word) return {};
  int value = 0;
  std::memcpy(&value, bytes.data() + index * word, word);
  return value;
}

}  // namespace libdpm::rte
