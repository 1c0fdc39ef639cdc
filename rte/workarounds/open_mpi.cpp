#include "rte/workarounds/open_mpi.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>

#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

/// Whatever the crowd, each processor then has at most 5,000 wake-ups a second.
constexpr unsigned long nanoseconds_per_rank = 200'000;

unsigned long crowding() {
  static const unsigned long ranks = [] {
    const char* text = std::getenv(crowding_variable);
    return parse_integer<unsigned>(text != nullptr ? text : "").value_or(0);
  }();
  return ranks;
}

}  // namespace

void stretch_sleeps() {
  if (crowding() > 0) prctl(PR_SET_TIMERSLACK, crowding() * nanoseconds_per_rank);
}

void restore_sleeps() {
  if (crowding() > 0) prctl(PR_SET_TIMERSLACK, 0UL);
}

SessionFolderAsTmpdir::SessionFolderAsTmpdir() {
  if (const char* tmpdir = std::getenv("TMPDIR")) programs_tmpdir_ = tmpdir;
  const char* folder = std::getenv(session_folder_variable);
  if (folder != nullptr && (mkdir(folder, S_IRWXU) == 0 || errno == EEXIST)) setenv("TMPDIR", folder, 1);
}

SessionFolderAsTmpdir::~SessionFolderAsTmpdir() {
  programs_tmpdir_ ? setenv("TMPDIR", programs_tmpdir_->c_str(), 1) : unsetenv("TMPDIR");
}

}  // namespace libdpm::rte
