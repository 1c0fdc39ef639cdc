#pragma once

// What PMI's two versions share: the state of one job, and the shape of a command.

#include <functional>
#include <span>

#include "rte/bootstrap/pmi_message.hpp"
#include "rte/bootstrap/protocol.hpp"

namespace libdpm::rte {

/// A request, and the means to answer it now or later.
struct PmiCall {
  Wire* wire;
  Link link;
  int rank;
  PmiMessage request;
  std::string reply_name;

  void answer(PmiMessage::Fields fields = {}) const;
  /// Answers with a nonzero `rc`.
  void refuse(std::string_view reason) const;
  /// Answers with what `service` returns, or refuses with the cause of the Error that it throws.
  void answer_with(const std::function<PmiMessage::Fields()>& service) const;
};

class PmiSession {
 public:
  /// MPICH puts a few keys for each rank, and one for each 500 bytes of a network address.
  static constexpr std::size_t keys_per_rank_limit = 4096;

  explicit PmiSession(ProtocolContext context);

  JobModel& job;
  JobControl& control;
  /// By rank, the programs so far of a version 1 spawn, which takes one message for each.
  std::map<int, SpawnRequest> partial_spawns;

  void put(const PmiCall& call);
  /// An empty name means this job. Null if there is no such job or key.
  const std::string* get(std::string_view job_name, std::string_view key) const;
  /// Throws an Error if the service is not published.
  std::string lookup(const std::string& service) const;
  /// Answers every rank's call once all have entered.
  void enter_barrier(const PmiCall& call);
  void finalize(const PmiCall& call);
  bool has_finalized(int rank) const { return finalized_[rank]; }

  void put_node_attribute(const PmiCall& call);
  void get_node_attribute(const PmiCall& call);

 private:
  bool store(Info& space, const PmiCall& call) const;
  void check_barrier_can_end() const;

  std::map<int, PmiCall> in_barrier_;
  std::vector<bool> finalized_;
  std::optional<int> first_finalized_;
  Info node_attributes_;
  std::multimap<std::string, PmiCall> awaiting_attribute_;
};

struct PmiCommand {
  std::string_view name;
  /// Version 1 only: version 2 answers NAME with NAME-response.
  std::string_view reply_name;
  void (*serve)(PmiSession& session, const PmiCall& call);
};

std::span<const PmiCommand> pmi1_commands();
std::span<const PmiCommand> pmi2_commands();

/// Version 2's reply to a get.
PmiMessage::Fields found_or_not(const std::string* value);

}  // namespace libdpm::rte
