#include "rte/placement/locality.hpp"

#include <doctest/doctest.h>
#include <sched.h>

#include <thread>

#include "support/scratch.hpp"

using namespace libdpm::rte;

TEST_CASE("a thread is within the objects that hold all of its processors") {
  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  const ScratchFolder system;
  int last = 0;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (!CPU_ISSET(processor, &allowed)) continue;
    last = processor;
    const std::string own = std::to_string(processor);
    const std::string folder = "cpu/cpu" + own;
    system.write(folder + "/topology/thread_siblings_list", own + "\n");
    system.write(folder + "/topology/core_siblings_list", "0-1023\n");
    system.write(folder + "/node3/cpulist", "0-7,9-1023\n");
    for (const auto& [index, type, list] : {std::tuple("0", "Instruction", "0-1023"), {"1", "Data", own.c_str()}}) {
      system.write(folder + "/cache/index" + index + "/level", "1\n");
      system.write(folder + "/cache/index" + index + "/type", type);
      system.write(folder + "/cache/index" + index + "/shared_cpu_list", list);
    }
  }
  CHECK(enclosing_object(Level::package, system.path()) == 0);
  CHECK(enclosing_object(Level::numa, system.path()) == 0);
  CHECK(enclosing_object(Level::l3cache, system.path()) == std::nullopt);
  CHECK(enclosing_object(Level::core, system.path()).has_value() == (CPU_COUNT(&allowed) == 1));

  std::thread([&] {
    CPU_ZERO(&allowed);
    CPU_SET(last, &allowed);
    sched_setaffinity(0, sizeof allowed, &allowed);
    for (const Level level : {Level::hwthread, Level::core, Level::l1cache})
      CHECK(enclosing_object(level, system.path()) == last);
  }).join();
}

TEST_CASE("hardware types are read as users write them") {
  CHECK(level_of_hardware("hwloc://NUMANode") == Level::numa);
  CHECK(level_of_hardware(" SOCKET ") == Level::package);
  CHECK(level_of_hardware("mpi_shared_memory") == Level::node);
  CHECK(level_of_hardware("abacus") == std::nullopt);
  CHECK(hardware_type_of(Level::hwthread) == "PU");
}
