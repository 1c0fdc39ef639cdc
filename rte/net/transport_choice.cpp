#include "rte/net/transport_choice.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"

namespace libdpm::rte {
namespace {

constexpr std::array<std::string_view, 4> names{"socket", "shm", "ucx", "ofi"};

/// Whether this host has a card of Slingshot, EFA or Omni-Path, which UCX serves badly or not at all.
bool has_card_for_ofi() {
  std::error_code none_there;
  if (std::filesystem::directory_iterator("/sys/class/cxi", none_there) != std::filesystem::directory_iterator()) {
    return true;
  }
  return std::ranges::any_of(rdma_ports(), [&](const std::string& port) {
    const std::string card = "/sys/class/infiniband/" + port.substr(0, port.rfind(':'));
    const std::filesystem::path driver = std::filesystem::read_symlink(card + "/device/driver", none_there).filename();
    return driver == "efa" || driver == "hfi1";
  });
}

TransportKind best_between_hosts() {
  if (has_card_for_ofi()) return TransportKind::ofi;
  return rdma_ports().empty() ? TransportKind::socket : TransportKind::ucx;
}

}  // namespace

std::string_view to_string(TransportKind kind) { return names.at(static_cast<std::size_t>(kind)); }

std::vector<std::string> rdma_ports() {
  using Folder = std::filesystem::directory_iterator;
  constexpr int active = 4;  // the file reads "4: ACTIVE"
  std::vector<std::string> ports;
  std::error_code none_there;
  for (const auto& card : Folder("/sys/class/infiniband", none_there)) {
    for (const auto& port : Folder(card.path() / "ports", none_there)) {
      int state = 0;
      std::ifstream(port.path() / "state") >> state;
      if (state != active) continue;
      ports.push_back(fmt::format("{}:{}", card.path().filename().native(), port.path().filename().native()));
    }
  }
  return ports;
}

TransportChoice::TransportChoice() {
  const std::string choice = settings::transport.choice();
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (choice == names[index]) forced_ = static_cast<TransportKind>(index);
  }
}

TransportKind TransportChoice::between(bool is_same_host) const {
  if (is_same_host) return forced_.value_or(TransportKind::shm);
  if (forced_) return forced_ == TransportKind::shm ? TransportKind::socket : *forced_;
  static const TransportKind best = best_between_hosts();
  return best;
}

}  // namespace libdpm::rte
