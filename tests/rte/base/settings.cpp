#include "rte/base/settings.hpp"

#include <cstdlib>

#include "rte/base/text_file.hpp"
#include "support/errors.hpp"

using namespace libdpm;
using namespace libdpm::rte;

TEST_CASE("the manual lists every setting as the table has it") {
  const std::string manual = read_text_file(DPM_SOURCE_DIR "/docs/reference.md");
  for (const Setting* setting : settings::all()) {
    const std::string row = fmt::format("| `{}` | {} | {} |\n", setting->name, setting->fallback, setting->meaning);
    INFO("docs/reference.md must contain: ", row);
    CHECK(manual.find(row) != std::string::npos);
  }
}

TEST_CASE("a bad value is an error that names the setting") {
  for (const Setting* setting : settings::all()) {
    if (setting->kind == Setting::Kind::text) continue;
    setenv(setting->name, "perhaps", 1);
    check_fails(Failure::other, setting->name, settings::check_all);
    unsetenv(setting->name);
  }
}
