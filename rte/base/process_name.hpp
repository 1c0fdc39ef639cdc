#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace libdpm {

/// Names one MPI_COMM_WORLD among all that will ever meet: 63 random bits, and one that says if it is resilient.
enum class JobId : std::uint64_t {};

JobId new_job_id();
JobId new_resilient_job_id();
/// Whether the job's ranks fail and finalize one by one. Those of an ordinary job end together.
constexpr bool is_resilient(JobId job) { return static_cast<std::uint64_t>(job) >> 63 != 0; }
/// Sixteen hexadecimal digits.
std::string to_string(JobId job);

struct ProcessName {
  JobId job{};
  /// In the job's MPI_COMM_WORLD.
  std::int32_t rank = 0;

  auto operator<=>(const ProcessName&) const = default;
  void serialize(auto& archive) { archive(job, rank); }
};

/// As a rank: all ranks of the job.
inline constexpr std::int32_t whole_job = -1;

/// The processes that end together with this one: its whole job, or itself alone if that is resilient.
constexpr ProcessName failure_domain_of(ProcessName name) {
  return {name.job, is_resilient(name.job) ? name.rank : whole_job};
}

/// "rank 3 of job 0123456789abcdef", or "job 0123456789abcdef" for a whole one.
std::string to_string(ProcessName name);

}  // namespace libdpm
