#pragma once

#include "rte/hosts/hosts.hpp"

/// "me@a:2/4 port=22 b": each host's user, name, stated slots, max_slots and port.
inline std::string shown(const std::vector<libdpm::rte::Host>& hosts) {
  std::string text;
  for (const libdpm::rte::Host& host : hosts) {
    if (!text.empty()) text += " ";
    if (!host.login.user.empty()) text += host.login.user + "@";
    text += host.name + (host.limited ? ":" + std::to_string(host.slots) : "");
    if (host.max_slots) text += "/" + std::to_string(*host.max_slots);
    if (host.login.port != 0) text += " port=" + std::to_string(host.login.port);
  }
  return text;
}
