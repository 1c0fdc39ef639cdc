#include "comm/transport/ofi_provider.hpp"

#include <fmt/ranges.h>
#include <net/if.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <set>
#include <vector>

#include "rte/net/socket.hpp"
#include "rte/net/transport_choice.hpp"

namespace libdpm::comm {
namespace {

using Offers = std::vector<const fi_info*>;

/// Best first. Slingshot, EFA and Omni-Path have the first three. psm2, the older one for Omni-Path, waits for seconds
/// inside a send to a peer that has died.
std::vector<const char*> acceptable_providers() {
  std::vector<const char*> names{"cxi", "efa", "opx"};
  if (rte::TransportChoice().is_forced()) names.insert(names.end(), {"psm2", "verbs", "tcp"});
  return names;
}

/// A list, or null. Without a name, it is of the providers that FI_PROVIDER allows.
OfiPtr<fi_info> ask(const char* provider) {
  const OfiPtr<fi_info> hints(OFI(fi_dupinfo)(nullptr));
  if (!hints) check_ofi(-FI_ENOMEM, "start");
  hints->caps = FI_MSG | FI_RMA | FI_SEND | FI_RECV | FI_READ | FI_REMOTE_READ | FI_REMOTE_COMM;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->op_flags = FI_TRANSMIT_COMPLETE;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  // What we can put up with. psm2 and opx need the contexts, cxi needs FI_MR_ENDPOINT, and efa and verbs the rest.
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  if (provider != nullptr) hints->fabric_attr->prov_name = strdup(provider);

  const auto version = std::min<std::uint32_t>(OFI(fi_version)(), FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION));
  fi_info* list = nullptr;
  return OfiPtr<fi_info>(OFI(fi_getinfo)(version, nullptr, nullptr, 0, hints.get(), &list) == 0 ? list : nullptr);
}

/// The first offer for each domain, which is a card or an IP interface.
Offers distinct_domains(const fi_info* list) {
  Offers offers;
  std::set<std::string_view> seen;
  for (const fi_info* offer = list; offer != nullptr; offer = offer->next) {
    // This variant of efa sends no more than one packet at a time, whatever its max_msg_size says.
    if (std::string_view(offer->fabric_attr->name) == "efa-direct") continue;
    if (seen.insert(offer->domain_attr->name).second) offers.push_back(offer);
  }
  return offers;
}

bool is_ip_interface(const fi_info* offer) {
  const std::uint32_t format = offer->addr_format;
  return (format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6) &&
         if_nametoindex(offer->domain_attr->name) != 0;
}

const fi_info* first_chosen_interface(const Offers& offers) {
  for (const auto& [name, ip] : rte::chosen_interfaces()) {
    for (const fi_info* offer : offers) {
      if (name == offer->domain_attr->name) return offer;
    }
  }
  return nullptr;
}

/// Whether the card hangs on the NUMA node that this thread runs on.
bool is_near(const fi_info* offer) {
  if (offer->nic == nullptr || offer->nic->bus_attr == nullptr || offer->nic->bus_attr->bus_type != FI_BUS_PCI) {
    return false;
  }
  const fi_pci_attr& pci = offer->nic->bus_attr->attr.pci;
  std::ifstream file(fmt::format("/sys/bus/pci/devices/{:04x}:{:02x}:{:02x}.{:x}/numa_node", pci.domain_id, pci.bus_id,
                                 pci.device_id, pci.function_id));
  int cards_node = -1, own_node = -1;
  return file >> cards_node && syscall(SYS_getcpu, nullptr, &own_node, nullptr) == 0 && cards_node == own_node;
}

/// A host's processes spread over the cards that are near them.
const fi_info* some_card(Offers offers) {
  if (std::ranges::any_of(offers, is_near)) std::erase_if(offers, std::not_fn(is_near));
  return offers[getpid() % offers.size()];
}

OfiPtr<fi_info> best_offer_of(const char* provider) {
  const OfiPtr<fi_info> list = ask(provider);
  const Offers offers = distinct_domains(list.get());
  if (offers.empty()) return nullptr;
  const bool runs_over_ip = std::ranges::any_of(offers, is_ip_interface);
  const fi_info* const best = runs_over_ip ? first_chosen_interface(offers) : some_card(offers);
  return OfiPtr<fi_info>(best != nullptr ? OFI(fi_dupinfo)(best) : nullptr);
}

}  // namespace

OfiPtr<fi_info> choose_ofi_provider() {
  const std::vector<const char*> providers = acceptable_providers();
  for (const char* provider : providers) {
    if (OfiPtr<fi_info> offer = best_offer_of(provider)) return offer;
  }
  const char* const named = std::getenv("FI_PROVIDER");
  if (named != nullptr && rte::TransportChoice().is_forced()) {
    if (OfiPtr<fi_info> offer = best_offer_of(nullptr)) return offer;
  }
  fail(Failure::other, "libfabric finds no network with the providers {}{}", fmt::join(providers, ", "),
       named != nullptr ? " and FI_PROVIDER=" + quote(named) : "");
}

}  // namespace libdpm::comm
