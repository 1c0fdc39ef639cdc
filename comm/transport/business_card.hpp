#pragma once

#include "rte/base/process_name.hpp"
#include "rte/base/secret.hpp"
#include "rte/net/address.hpp"

namespace libdpm::comm {

/// What it takes to open a link to a process.
struct BusinessCard {
  ProcessName name;
  rte::Address address;
  /// The process's own, or that of one of its open ports.
  rte::Secret secret;

  void serialize(auto& archive) { archive(name, address, secret); }
};

/// Any process's own business card is at most this long, encoded.
inline constexpr int card_slot_size = 256;

}  // namespace libdpm::comm
