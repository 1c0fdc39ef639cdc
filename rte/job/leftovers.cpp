#include "rte/job/leftovers.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "rte/workarounds/mpich.hpp"

namespace libdpm::rte {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view job_prefix = "job-";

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
