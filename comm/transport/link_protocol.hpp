#pragma once

// What two processes say on the socket between them. The caller opens with Hello, and is sent Welcome or Refusal.

#include <string>
#include <variant>

#include "comm/transport/contact.hpp"
#include "rte/base/bytes.hpp"

namespace libdpm::comm::link {

struct Hello {
  rte::Secret secret;
  Contact caller;
  void serialize(auto& archive) { archive(secret, caller); }
};

struct Welcome {
  Contact host;
  void serialize(auto& archive) { archive(host); }
};

struct Refusal {
  std::string reason;
  void serialize(auto& archive) { archive(reason); }
};

/// A packet that did not wait for UCX.
struct Packet {
  Bytes header;
  Bytes payload;
  void serialize(auto& archive) { archive(header, payload); }
};

/// The address of the sender's UCX worker for the receiver's job. It asks for the same in return.
struct WorkerAddress {
  Bytes address;
  void serialize(auto& archive) { archive(address); }
};

/// The two jobs have no more to do with each other: every rank of one is in MPI_Finalize, with its messages delivered.
struct Goodbye {
  void serialize(auto&) {}
};

struct JobEnded {
  JobId job{};
  bool has_failed = false;
  std::string cause;
  void serialize(auto& archive) { archive(job, has_failed, cause); }
};

/// The receiver's job is to end with this exit code.
struct Abort {
  std::int32_t code = 0;
  void serialize(auto& archive) { archive(code); }
};

using Frame = std::variant<Hello, Welcome, Refusal, Packet, WorkerAddress, Goodbye, JobEnded, Abort>;

Bytes encode(const Frame& frame);
Frame decode(ByteView bytes);

}  // namespace libdpm::comm::link
