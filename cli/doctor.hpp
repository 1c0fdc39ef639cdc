#pragma once

#include <string>
#include <string_view>

namespace libdpm::cli {

/// The outcome of one of `dpm doctor`'s checks.
struct Finding {
  /// A warning is about something that libdpm works without. A check is skipped if an earlier failure is in its way.
  enum class Verdict { ok, warning, skipped, failed };

  std::string_view check;
  Verdict verdict = Verdict::ok;
  std::string detail;
  std::string remedy;
};

std::string_view to_string(Finding::Verdict verdict);

}  // namespace libdpm::cli
