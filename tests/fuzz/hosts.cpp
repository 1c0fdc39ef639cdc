#include "rte/placement/hosts.hpp"

#include <cstdint>
#include <cstdlib>

#include "rte/base/error.hpp"

using namespace libdpm;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    if (text.empty()) return 0;
    const std::string_view rest = text.substr(1);
    const std::size_t half = std::min(rest.find(' '), rest.size());
    const auto hosts = data[0] % 3 == 0   ? rte::parse_host_file(rest)
                       : data[0] % 3 == 1 ? rte::parse_host_list(rest)
                                          : rte::parse_slurm_hosts(rest.substr(0, half), rest.substr(half));
    for (const rte::Host& host : rte::merge_hosts(hosts)) {
      if (host.name.empty() || host.name[0] == '-' || host.slots < 0) std::abort();
    }
  } catch (const Error&) {
  }
  return 0;
}
