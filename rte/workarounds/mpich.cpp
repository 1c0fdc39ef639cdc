#include "rte/workarounds/mpich.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace libdpm::rte {

void finish_abort(int exit_code) {
  constexpr unsigned launcher_patience_seconds = 2;
  sleep(launcher_patience_seconds);
  _exit(exit_code);
}

void remove_mpich_segment(std::string_view job_name) {
  std::uint32_t hash = 2166136261;
  for (const unsigned char letter : job_name) hash = (hash ^ letter) * 16777619;
  shm_unlink(fmt::format("/mpich_shm_{:x}_0", hash).c_str());
}

}  // namespace libdpm::rte
