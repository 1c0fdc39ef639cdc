#include "rte/base/process_name.hpp"

#include <fmt/core.h>

#include "rte/base/secret.hpp"

namespace libdpm {

JobId new_job_id() { return JobId{rte::random_number() >> 1}; }

JobId new_resilient_job_id() { return JobId{~static_cast<std::uint64_t>(new_job_id())}; }

std::string to_string(JobId job) { return fmt::format("{:016x}", static_cast<std::uint64_t>(job)); }

std::string to_string(ProcessName name) {
  if (name.rank == whole_job) return "job " + to_string(name.job);
  return fmt::format("rank {} of job {}", name.rank, to_string(name.job));
}

}  // namespace libdpm
