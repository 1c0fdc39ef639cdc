// Each rank connects and reports `<<<magic:rank:a:b:c:numa:pid::port>>>`. Once all have, each is called back at its
// port with everybody's a:b:c:numa, and the ranks that share its memory.

#include <array>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/bootstrap/protocol.hpp"

namespace libdpm::rte {
namespace {

/// Eight numbers of ten digits and their punctuation come to under 100 bytes.
constexpr std::size_t report_limit = 256;

class GmpiProtocol final : public BootstrapProtocol {
 public:
  explicit GmpiProtocol(ProtocolContext context) : context_(context) {}

  bool ranks_inherit_sockets() const override { return false; }

  Info variables(int rank, int endpoint) const override {
    const Info common{{"MAGIC", std::to_string(context_.job.number())},
                      {"MASTER", "127.0.0.1"},
                      {"SLAVE", "127.0.0.1"},
                      {"PORT", std::to_string(endpoint)},
                      {"ID", std::to_string(rank)},
                      {"NP", std::to_string(context_.job.size())},
                      {"BOARD", "-1"}};
    Info variables{{"GMPI_SHMEM", "1"}};
    for (const auto& [name, value] : common) variables["GMPI_" + name] = variables["MXMPI_" + name] = value;
    return variables;
  }

  void opened(Link link, std::optional<int>) override { inboxes_[link]; }
  void closed(Link link) override { inboxes_.erase(link); }

  void received(Link link, std::string_view bytes) override {
    std::string& inbox = inboxes_.at(link);
    inbox += bytes;
    std::string_view rest = inbox;
    for (std::size_t end = 0; (end = rest.find(">>>")) != std::string::npos; rest.remove_prefix(end + 3)) {
      if (rest.starts_with("<<<")) take(rest.substr(3, end - 3));
    }
    // Anybody on this host may connect, so what does not carry the job's magic number is ignored.
    inbox = std::string(rest.size() <= report_limit ? rest : "");
  }

 private:
  struct Report {
    std::array<std::uint32_t, 3> address;
    std::uint32_t numa;
    std::uint16_t port;
  };

  void take(std::string_view text) {
    const std::string magic = std::to_string(context_.job.number());
    if (text == "ABORT_" + magic + "_ABORT") return context_.control.aborted({}, 1, "");
    const std::vector<std::string_view> fields = split(text, ':');
    if (fields.size() < 2 || fields[0] != magic) return;
    const int rank = parse_integer<int>(fields[1]).value_or(-1);
    if (!context_.job.has_rank(rank) || reports_.contains(rank)) return;

    const auto number = [&]<class Integer>(std::size_t index, Integer) {
      const auto value = fields.size() == 9 ? parse_integer<Integer>(fields[index]) : std::nullopt;
      if (!value) fail(Failure::other, "rank {} broke the GMPI protocol: {} is not a report", rank, quote(text));
      return *value;
    };
    reports_[rank] = {{number(2, 0U), number(3, 0U), number(4, 0U)}, number(5, 0U), number(8, std::uint16_t{})};
    context_.control.joined(rank);
    if (std::ssize(reports_) == context_.job.size()) answer_all();
  }

  void answer_all() {
    std::string everybody;
    std::map<std::uint32_t, std::string> neighbours;
    for (const auto& [rank, report] : reports_) {
      everybody += fmt::format("<{}:{}:{}:{}>", report.address[0], report.address[1], report.address[2], report.numa);
      neighbours[report.numa] += fmt::format("<{}>", rank);
    }
    for (const auto& [rank, report] : reports_) {
      context_.control.left(rank);
      context_.wire.call_back(rank, report.port, fmt::format("[[[{}|||{}]]]", everybody, neighbours[report.numa]));
    }
  }

  ProtocolContext context_;
  std::map<Link, std::string> inboxes_;
  std::map<int, Report> reports_;
};

}  // namespace

std::unique_ptr<BootstrapProtocol> make_gmpi_protocol(ProtocolContext context) {
  return std::make_unique<GmpiProtocol>(context);
}

}  // namespace libdpm::rte
