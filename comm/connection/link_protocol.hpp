#pragma once

// What two processes say about the link between them. Hello is a frame of the rte::Channel that a link begins as.
// Each of the others is the payload of a packet.

#include <string>
#include <variant>
#include <vector>

#include "comm/transport/business_card.hpp"
#include "rte/base/bytes.hpp"

namespace libdpm::comm::link {

/// The caller's first word. The answer is Welcome, Duplicate or Refusal.
struct Hello {
  rte::Secret secret;
  BusinessCard caller;
  void serialize(auto& archive) { archive(secret, caller); }
};

struct Welcome {
  BusinessCard callee;
  void serialize(auto& archive) { archive(callee); }
};

/// Both have called at once, and the other link is the one that stays.
struct Duplicate {
  void serialize(auto&) {}
};

struct Refusal {
  std::string reason;
  void serialize(auto& archive) { archive(reason); }
};

/// The address of the sender's endpoint on a faster transport. It asks for the same in return.
struct TransportOffer {
  /// How many offers between the two have come to nothing. A frame of an earlier attempt is ignored.
  std::uint32_t attempt = 0;
  std::uint8_t kind = 0;
  Bytes address;
  void serialize(auto& archive) { archive(attempt, kind, address); }
};

/// The sender is connected to that endpoint, and the receiver's probe has reached it.
struct TransportReady {
  std::uint32_t attempt = 0;
  void serialize(auto& archive) { archive(attempt); }
};

/// The sender has closed its endpoint, or could not open one. Both go back to the link.
struct TransportFailed {
  std::uint32_t attempt = 0;
  std::string reason;
  void serialize(auto& archive) { archive(attempt, reason); }
};

/// The sender needs the link no more, and sends no packet until it has an answer. Two that cross answer each other.
struct CloseRequest {
  /// Its counts of packets, which tell whether any is still under way.
  std::uint32_t sent = 0;
  std::uint32_t received = 0;
  void serialize(auto& archive) { archive(sent, received); }
};

struct CloseAnswer {
  bool agrees = false;
  void serialize(auto& archive) { archive(agrees); }
};

/// The sender has finalized: every rank of its failure domain is in MPI_Finalize, with its messages delivered.
struct Goodbye {
  void serialize(auto&) {}
};

struct Ended {
  /// See failure_domain_of().
  ProcessName domain;
  bool has_failed = false;
  std::string cause;
  void serialize(auto& archive) { archive(domain, has_failed, cause); }
};

struct News {
  std::vector<Ended> ends;
  void serialize(auto& archive) { archive(ends); }
};

/// The sender hangs up because it takes the receiver for ended, and not because it is dying itself.
struct HangUp {
  std::string cause;
  void serialize(auto& archive) { archive(cause); }
};

/// The receiver's job is to end with this exit code.
struct Abort {
  std::int32_t code = 0;
  void serialize(auto& archive) { archive(code); }
};

using Frame = std::variant<Hello, Welcome, Duplicate, Refusal, TransportOffer, TransportReady, TransportFailed,
                           CloseRequest, CloseAnswer, Goodbye, News, HangUp, Abort>;

Bytes encode(const Frame& frame);
Frame decode(ByteView bytes);

}  // namespace libdpm::comm::link
