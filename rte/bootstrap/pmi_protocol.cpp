#include <algorithm>

#include "rte/base/error.hpp"
#include "rte/bootstrap/pmi_session.hpp"

namespace libdpm::rte {
namespace {

class PmiProtocol final : public BootstrapProtocol {
 public:
  explicit PmiProtocol(ProtocolContext context) : session_(context), wire_(context.wire) {}

  bool ranks_inherit_sockets() const override { return true; }

  Info variables(int rank, int endpoint) const override {
    const JobModel& job = session_.job;
    Info variables{{"PMI_FD", std::to_string(endpoint)},      {"PMI_RANK", std::to_string(rank)},
                   {"PMI_SIZE", std::to_string(job.size())},  {"PMI_JOBID", to_string(job.id)},
                   {"MPI_LOCALRANKID", std::to_string(rank)}, {"MPI_LOCALNRANKS", std::to_string(job.size())}};
    if (job.spawner) variables.emplace("PMI_SPAWNED", "1");
    return variables;
  }

  void opened(Link link, std::optional<int> rank) override { clients_[link].rank = rank.value_or(0); }

  void received(Link link, std::string_view bytes) override {
    Client& client = clients_.at(link);
    try {
      client.reader.feed(bytes);
      while (auto message = client.reader.next()) serve(link, client, std::move(*message));
    } catch (const Error& error) {
      fail(Failure::other, "rank {} broke the PMI protocol: {}", client.rank, error.what());
    }
  }

  void closed(Link link) override {
    const Client& client = clients_.at(link);
    if (client.initialized && !session_.has_finalized(client.rank)) session_.control.lost(client.rank);
    clients_.erase(link);
  }

 private:
  struct Client {
    int rank = 0;
    bool initialized = false;
    PmiReader reader;
  };

  void serve(Link link, Client& client, PmiMessage message) {
    const auto commands = message.version == 1 ? pmi1_commands() : pmi2_commands();
    const auto command = std::find_if(commands.begin(), commands.end(),
                                      [&](const PmiCommand& known) { return known.name == message.command; });
    if (command == commands.end()) fail(Failure::other, "{} is not a command", quote(message.command));
    if (message.command == "init") client.initialized = true;
    if (!client.initialized && message.command != "abort") fail(Failure::other, "{} came before init", message.command);
    std::string reply_name = message.version == 1 ? std::string(command->reply_name) : message.command + "-response";
    command->serve(session_, {&wire_, link, client.rank, std::move(message), std::move(reply_name)});
  }

  PmiSession session_;
  Wire& wire_;
  std::map<Link, Client> clients_;
};

}  // namespace

std::unique_ptr<BootstrapProtocol> make_pmi_protocol(ProtocolContext context) {
  return std::make_unique<PmiProtocol>(context);
}

}  // namespace libdpm::rte
