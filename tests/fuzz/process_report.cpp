#include "rte/base/error.hpp"
#include "rte/inspect/reporter.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    libdpm::rte::read_report(std::as_bytes(std::span(data, size)));
  } catch (const libdpm::Error&) {
    // dpm ps would leave the process out.
  }
  return 0;
}
