#include "rte/names/name_record.hpp"

#include <cstdint>
#include <cstdlib>

#include "rte/base/error.hpp"

using namespace libdpm;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    const auto record = rte::parse_record(bytes_of(text));
    if (record && rte::parse_record(rte::format_record(*record)) != record) std::abort();
  } catch (const Error&) {
  }
  return 0;
}
