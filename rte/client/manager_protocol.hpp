#pragma once

// What a process manager and its clients say to each other over a Channel.

#include <variant>

#include "rte/base/bytes.hpp"
#include "rte/client/membership_protocol.hpp"
#include "rte/client/slot_requests.hpp"
#include "rte/job/job_spec.hpp"
#include "rte/job/job_status.hpp"
#include "rte/system/environment.hpp"

namespace libdpm::rte {

/// A job, and what it inherits from the process that asks for it.
struct JobOrder {
  JobSpec spec;
  Environment environment;
  /// The soft limit on open descriptors.
  std::uint64_t descriptor_limit = 0;
  int universe_size = 1;
  std::optional<ProcessName> parent;

  bool operator==(const JobOrder&) const = default;
  void serialize(auto& archive) { archive(spec, environment, descriptor_limit, universe_size, parent); }
};

/// A client's own number for a job that it has asked for.
enum class Ticket : std::uint64_t {};

namespace request {

/// Comes with the client's standard input, output and error attached, which a shim drops.
struct Launch {
  Ticket ticket{};
  JobOrder order;
  std::string parent_port;
  void serialize(auto& archive) { archive(ticket, order, parent_port); }
};

struct Confirm {
  Ticket ticket{};
  void serialize(auto& archive) { archive(ticket); }
};

struct Cancel {
  Ticket ticket{};
  void serialize(auto& archive) { archive(ticket); }
};

struct Signal {
  Ticket ticket{};
  int number = 0;
  void serialize(auto& archive) { archive(ticket, number); }
};

/// The client is this rank, and has come through the native MPI_Init. Answered by Parent.
struct Arrive {
  ProcessName name;
  int pid = 0;
  /// In a resilient job, how the other ranks reach it.
  Bytes address;
  void serialize(auto& archive) { archive(name, pid, address); }
};

/// The manager need not stay for this client, which sees the connection close when it has gone.
struct Dismiss {
  void serialize(auto&) {}
};

/// Answered by Listing.
struct List {
  void serialize(auto&) {}
};

/// Ends any job of the tree, or sends it a signal. Answered by Listing.
struct Kill {
  JobId job{};
  std::optional<int> signal;
  void serialize(auto& archive) { archive(job, signal); }
};

}  // namespace request

struct ListedJob {
  JobStatus status;
  std::optional<ProcessName> parent;
  /// Each program's arguments, with argv[0].
  std::vector<std::vector<std::string>> commands;
  bool parked = false;
  /// Its ranks will report when they have come through MPI_Init.
  bool awaits_ranks = false;
  void serialize(auto& archive) { archive(status, parent, commands, parked, awaits_ranks); }
};

namespace notice {

/// Comes before the client's first job starts. Should the manager be killed, its clients remove its folder.
struct Welcome {
  std::string folder;
  void serialize(auto& archive) { archive(folder); }
};

struct Update {
  Ticket ticket{};
  JobStatus status;
  void serialize(auto& archive) { archive(ticket, status); }
};

struct Parent {
  std::string port;
  void serialize(auto& archive) { archive(port); }
};

struct Listing {
  std::vector<ListedJob> jobs;
  Account slots;
  void serialize(auto& archive) { archive(jobs, slots); }
};

}  // namespace notice

using ManagerRequest =
    std::variant<request::Launch, request::Confirm, request::Cancel, request::Signal, request::Arrive, request::Dismiss,
                 request::List, request::Kill, request::Release, request::Outlast, membership::Request>;
using ManagerNotice = std::variant<notice::Welcome, notice::Update, notice::Parent, notice::Listing, membership::News>;

Bytes to_frame(const ManagerRequest& request);
Bytes to_frame(const ManagerNotice& notice);
ManagerRequest read_request(ByteView frame);
ManagerNotice read_notice(ByteView frame);

}  // namespace libdpm::rte
