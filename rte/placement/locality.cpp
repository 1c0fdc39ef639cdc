#include "rte/placement/locality.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "rte/base/text.hpp"
#include "rte/placement/binding.hpp"

namespace libdpm::rte {
namespace {

namespace fs = std::filesystem;

/// The first for each level is hwloc's own. The others are what Open MPI and MPICH also take.
constexpr std::pair<std::string_view, Level> hardware_types[]{
    {"Machine", Level::node},     {"mpi_shared_memory", Level::node},
    {"host", Level::node},        {"node", Level::node},
    {"Package", Level::package},  {"socket", Level::package},
    {"NUMANode", Level::numa},    {"numa", Level::numa},
    {"L3Cache", Level::l3cache},  {"L2Cache", Level::l2cache},
    {"L1Cache", Level::l1cache},  {"L1dCache", Level::l1cache},
    {"Core", Level::core},        {"PU", Level::hwthread},
    {"hwthread", Level::hwthread}};

std::string first_word_of(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

/// The file that lists the processors which share an object with this one. Empty if there is none.
fs::path list_of_sharers(const fs::path& processor, Level level) {
  if (level == Level::core) return processor / "topology/thread_siblings_list";
  if (level == Level::package) return processor / "topology/core_siblings_list";
  std::error_code absent;
  if (level == Level::numa) {
    for (const fs::path& entry : fs::directory_iterator(processor, absent)) {
      if (entry.filename().native().starts_with("node")) return entry / "cpulist";
    }
    return {};
  }
  const char* depth = level == Level::l1cache ? "1" : level == Level::l2cache ? "2" : "3";
  for (const fs::path& cache : fs::directory_iterator(processor / "cache", absent)) {
    if (first_word_of(cache / "level") == depth && first_word_of(cache / "type") != "Instruction")
      return cache / "shared_cpu_list";
  }
  return {};
}

std::optional<int> object_of(int processor, Level level, const std::string& system) {
  if (level == Level::hwthread) return processor;
  int first = 0;
  std::ifstream list(list_of_sharers(fmt::format("{}/cpu/cpu{}", system, processor), level));
  return list >> first ? std::optional(first) : std::nullopt;
}

}  // namespace

std::optional<int> enclosing_object(Level level, const std::string& system) {
  if (level == Level::node) return 0;
  CpuMask allowed{};
  if (sched_getaffinity(0, sizeof allowed, allowed.data()) != 0) return {};
  std::optional<int> found;
  for (int processor = 0; processor < static_cast<int>(8 * sizeof allowed); ++processor) {
    if (!CPU_ISSET_S(processor, sizeof allowed, allowed.data())) continue;
    const std::optional<int> object = object_of(processor, level, system);
    if (!object || (found && found != object)) return {};
    found = object;
  }
  return found;
}

std::optional<Level> level_of_hardware(std::string_view type) {
  constexpr std::string_view scheme = "hwloc://";
  std::string name = lower_case(trim(type));
  if (name.starts_with(scheme)) name.erase(0, scheme.size());
  for (const auto& [known, level] : hardware_types) {
    if (lower_case(known) == name) return level;
  }
  return {};
}

std::string_view hardware_type_of(Level level) {
  return std::ranges::find(hardware_types, level, &std::pair<std::string_view, Level>::second)->first;
}

}  // namespace libdpm::rte
