#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace libdpm {

/// Names one MPI_COMM_WORLD among all that will ever meet: 64 random bits.
enum class JobId : std::uint64_t {};

JobId new_job_id();
/// Sixteen hexadecimal digits.
std::string to_string(JobId job);

struct ProcessName {
  JobId job{};
  /// In the job's MPI_COMM_WORLD.
  std::int32_t rank = 0;

  auto operator<=>(const ProcessName&) const = default;
  void serialize(auto& archive) { archive(job, rank); }
};

/// "rank 3 of job 0123456789abcdef"
std::string to_string(ProcessName name);

}  // namespace libdpm
