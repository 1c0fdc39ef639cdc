#include "dpm/port_name.hpp"

#include <cstdint>
#include <cstdlib>

#include "rte/base/error.hpp"

using namespace libdpm;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  comm::BusinessCard port;
  try {
    port = dpm::parse_port_name({reinterpret_cast<const char*>(data), size});
  } catch (const Error& error) {
    if (error.failure() != Failure::port) std::abort();
    return 0;
  }
  const std::string name = dpm::port_name_of(port);
  if (name.size() <= dpm::longest_port_name && dpm::port_name_of(dpm::parse_port_name(name)) != name) std::abort();
  return 0;
}
