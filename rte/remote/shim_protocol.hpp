#pragma once

// A job on several hosts is started by the site's launcher, which serves its MPI_Init. What the launcher runs for each
// rank is a shim, `dpm shim`. The shim calls the process manager, is told what to run, and stands in for the manager
// beside that rank. So no text of the user's passes through the launcher or a remote shell.

#include <string>
#include <variant>
#include <vector>

#include "rte/base/bytes.hpp"
#include "rte/base/secret.hpp"
#include "rte/job/job_spec.hpp"
#include "rte/net/address.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::rte::shim {

/// How a shim finds its manager. It travels in the environment, as other users can read a command line.
struct Invitation {
  static constexpr const char* variable = "DPM_BIRTH_INVITATION";

  Address manager;
  Secret secret;
  /// The variable in which the launcher puts the rank.
  std::string rank_variable;
  double link_timeout_seconds = 0;

  void serialize(auto& archive) { archive(manager, secret, rank_variable, link_timeout_seconds); }
};

std::string to_text(const Invitation& invitation);
/// Throws an Error if it is none.
Invitation read_invitation(std::string_view text);

/// A piece of a standard stream, by its descriptor's number. An empty one ends it.
/// The next piece of that stream is sent only after Taken, so a slow reader slows the writer.
struct Piece {
  int stream = 0;
  std::string bytes;
  void serialize(auto& archive) { archive(stream, bytes); }
};

struct Taken {
  int stream = 0;
  void serialize(auto& archive) { archive(stream); }
};

// From the shim.

/// The first frame. Answered by Assignment.
struct Hello {
  Secret secret;
  int rank = 0;
  void serialize(auto& archive) { archive(secret, rank); }
};

/// Asks for a part of one of Assignment::staging. Answered by FilePart.
struct Fetch {
  std::uint32_t file = 0;
  std::uint64_t offset = 0;
  void serialize(auto& archive) { archive(file, offset); }
};

struct Refused {
  std::string cause;
  void serialize(auto& archive) { archive(cause); }
};

/// A step in the rank's life.
struct Progress {
  /// `joined`: it has called MPI_Init. `lost`: it has gone, but not its wrapper.
  enum class Step : std::uint8_t { started, joined, finalized, aborted, lost, ended };
  Step step = Step::started;
  /// A process id; for `aborted`, the exit code; for `ended`, the wait status.
  int number = 0;
  void serialize(auto& archive) { archive(step, number); }
};

/// The last frame. The manager answers by closing the link.
struct Farewell {
  void serialize(auto&) {}
};

// From the manager.

/// A file to copy to the rank's host.
struct StagedFile {
  /// Without a folder.
  std::string name;
  bool is_executable = false;
  std::uint64_t size = 0;
  std::int64_t modified_seconds = 0;
  std::int64_t modified_nanoseconds = 0;
  std::uint32_t mode = 0;
  void serialize(auto& archive) { archive(name, is_executable, size, modified_seconds, modified_nanoseconds, mode); }
};

struct Assignment {
  ProgramSpec program;
  Environment environment;
  /// Replace what the launcher has said of the shim.
  Environment identity;
  std::uint64_t descriptor_limit = 0;
  Layout layout;
  /// This rank's place among the job's ranks on its host, and their number.
  int local_rank = 0;
  int local_size = 1;
  std::vector<StagedFile> staging;

  void serialize(auto& archive) {
    archive(program, environment, identity, descriptor_limit, layout, local_rank, local_size, staging);
  }
};

struct FilePart {
  std::string bytes;
  void serialize(auto& archive) { archive(bytes); }
};

struct Signal {
  int number = 0;
  void serialize(auto& archive) { archive(number); }
};

/// Kills the rank, whose job goes on.
struct Kill {
  void serialize(auto&) {}
};

/// A frame of rte/client/manager_protocol.hpp, on one of the rank's connections to its shim. To the rank, these are
/// connections to the manager. An empty frame says that the rank has closed this one.
struct Relayed {
  int connection = 0;
  Bytes frame;
  void serialize(auto& archive) { archive(connection, frame); }
};

using Report = std::variant<Hello, Fetch, Refused, Progress, Farewell, Piece, Taken, Relayed>;
using Order = std::variant<Assignment, FilePart, Signal, Piece, Taken, Kill, Relayed>;

Bytes report_frame(const Report& report);
Bytes order_frame(const Order& order);
Report read_report(ByteView frame);
Order read_order(ByteView frame);

}  // namespace libdpm::rte::shim
