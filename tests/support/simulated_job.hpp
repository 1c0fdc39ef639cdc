#pragma once

#include <map>
#include <set>
#include <utility>

#include "rte/base/error.hpp"
#include "rte/bootstrap/protocol.hpp"

/// A job around a bootstrap protocol, which records what the protocol does. Link N is rank N's if ranks inherit
/// sockets.
struct SimulatedJob final : libdpm::rte::JobControl, libdpm::rte::Wire {
  using Link = libdpm::rte::Link;

  SimulatedJob(decltype(&libdpm::rte::make_pmi_protocol) make_protocol, int ranks)
      : model{libdpm::JobId{0xabc}, std::vector<int>(ranks), 16}, protocol(make_protocol({model, *this, *this})) {}

  /// Opens the link if it is new, and returns what has been sent on it since the last call.
  std::string say(int link, std::string_view bytes) {
    if (open_links.insert(link).second)
      protocol->opened(Link(link), protocol->ranks_inherit_sockets() ? std::optional(link) : std::nullopt);
    if (!bytes.empty()) protocol->received(Link(link), bytes);
    return hear(link);
  }
  std::string hear(int link) { return std::exchange(sent[link], {}); }
  void hang_up(int link) {
    if (open_links.erase(link) > 0) protocol->closed(Link(link));
  }

  void send(Link link, std::string_view bytes) override { sent[int(link)] += bytes; }
  void call_back(int, std::uint16_t port, std::string bytes) override { called_back[port] = std::move(bytes); }

  void joined(int rank) override { states.at(rank) = 'j'; }
  void left(int rank) override { states.at(rank) = 'l'; }
  void lost(int rank) override { states.at(rank) = 'x'; }
  void aborted(std::optional<int> rank, int exit_code, std::string_view text) override {
    abort = fmt::format("rank {}, code {}: {}", rank.value_or(-1), exit_code, text);
  }

  void publish(const std::string& service, const std::string& port, const libdpm::Info&) override {
    if (!names.emplace(service, port).second) fail(libdpm::Failure::service, "it is taken");
  }
  void unpublish(const std::string& service) override {
    if (names.erase(service) == 0) fail(libdpm::Failure::service, "it is not published");
  }
  std::optional<std::string> lookup(const std::string& service) override {
    return names.contains(service) ? std::optional(names[service]) : std::nullopt;
  }
  std::vector<std::string> published() const override { return {}; }
  libdpm::JobId spawn(int, const libdpm::rte::SpawnRequest& request) override {
    spawned.push_back(request);
    return model.id;
  }
  const libdpm::rte::JobModel* find_job(libdpm::JobId id) const override { return id == model.id ? &model : nullptr; }

  libdpm::rte::JobModel model;
  std::unique_ptr<libdpm::rte::BootstrapProtocol> protocol;
  std::set<int> open_links;
  std::map<int, std::string> sent;
  std::map<int, std::string> called_back;
  /// A letter for each rank: '-' at first, then 'j' for joined, 'l' for left or 'x' for lost.
  std::string states = std::string(model.size(), '-');
  std::string abort;
  libdpm::Info names;
  std::vector<libdpm::rte::SpawnRequest> spawned;
};
