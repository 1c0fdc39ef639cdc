#include "rte/keys/key_values.hpp"

#include <cstdint>
#include <cstdlib>

#include "rte/base/error.hpp"
#include "rte/keys/debugging_values.hpp"

using namespace libdpm;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    rte::JobSpec job;
    rte::ProgramSpec program;
    rte::Draft draft{job, program};
    for (const auto& [name, value] : rte::key_values::parse_key_file(text)) {
      const rte::SpawnKey* key = rte::find_spawn_key(name);
      // Those that take paths would touch the file system.
      if (key != nullptr && !key->form.starts_with("path") && !key->form.starts_with("folder"))
        key->apply(draft, value);
    }
    if (rte::largest_allowed(program.soft, 100) > 100) std::abort();
  } catch (const Error&) {
  }
  try {
    for (const std::string& word : rte::wrapper_words(text)) rte::is_debugged(word, 0);
  } catch (const Error&) {
  }
  return 0;
}
