#include "rte/launch/leftovers.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <filesystem>

namespace libdpm::rte {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view job_prefix = "job-";

/// MPICH 5 cannot be told where to put the segment that a job's ranks share. It names it after the FNV-1a hash of the
/// job's PMI name and the number of the node, and removes it only in MPI_Finalize.
void remove_mpich_segment(std::string_view job_name) {
  std::uint32_t hash = 2166136261;
  for (const unsigned char letter : job_name) hash = (hash ^ letter) * 16777619;
  shm_unlink(fmt::format("/mpich_shm_{:x}_0", hash).c_str());
}

void remove_leftovers_of(const fs::path& folder) {
  const std::string name = folder.filename();
  if (!name.starts_with(job_prefix)) return;
  remove_mpich_segment(name.substr(job_prefix.size(), name.rfind('-') - job_prefix.size()));
}

}  // namespace

std::string job_folder_stem(const std::string& manager_folder, JobId job) {
  return fmt::format("{}/{}{}-", manager_folder, job_prefix, to_string(job));
}

void remove_with_leftovers(const std::string& folder) {
  std::error_code ignored;
  remove_leftovers_of(folder);
  for (const fs::path& inner : fs::directory_iterator(folder, ignored)) remove_leftovers_of(inner);
  fs::remove_all(folder, ignored);
}

}  // namespace libdpm::rte
