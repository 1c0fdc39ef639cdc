#include <doctest/doctest.h>

#include <cstdlib>

#include "rte/job/job_status.hpp"
#include "rte/job/launch_environment.hpp"

using namespace libdpm;
using rte::Environment;

namespace {

/// Sets variables for as long as it lives.
struct Exported {
  explicit Exported(Environment given) : variables(std::move(given)) {
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  }
  ~Exported() {
    for (const auto& [name, value] : variables) unsetenv(name.c_str());
  }
  Environment variables;
};

}  // namespace

TEST_CASE("a child inherits the user's variables, and not the launcher's") {
  const Environment users{
      {"OMPI_MCA_coll", "basic"}, {"PMIX_MCA_psec", "native"}, {"SLURM_JOB_ID", "7"}, {"MINE", "a=b"}};
  const Environment launchers{
      {"PMI_FD", "5"}, {"PMIX_RANK", "1"}, {"OMPI_MCA_ess_base_vpid", "1"}, {"SLURM_PROCID", "1"}};
  const Exported first(users);
  const Exported second(launchers);
  Environment inherited = rte::inheritable_environment();
  for (const auto& variable : users) CHECK(inherited[variable.first] == variable.second);
  for (const auto& variable : launchers) CHECK_FALSE(inherited.contains(variable.first));
}

TEST_CASE("defaults yield to the user, and are not passed on unless the program has changed them") {
  Environment environment{{"SET_BY_USER", "mine"}};
  rte::add_defaults(environment, {{"SET_BY_USER", "ours"}, {"ADDED", "a,b"}, {"CHANGED", "ours"}});
  CHECK(environment["ADDED"] == "a,b");
  environment["CHANGED"] = "later";
  const Exported exported(environment);
  Environment inherited = rte::inheritable_environment();
  CHECK(inherited["SET_BY_USER"] == "mine");
  CHECK(inherited["CHANGED"] == "later");
  CHECK_FALSE(inherited.contains("ADDED"));
}

TEST_CASE("only libdpm's own entry leaves LD_PRELOAD") {
  const Exported exported(Environment{{"LD_PRELOAD", "libasan.so /x/libdpm.so.0:libdpm_tool.so"}});
  CHECK(rte::inheritable_environment()["LD_PRELOAD"] == "libasan.so:libdpm_tool.so");
}

TEST_CASE("a launch environment is read once") {
  const Exported exported(rte::to_variables({JobId{5}, true, true, "mpi_errors_return", JobId{6}}));
  const rte::LaunchEnvironment launch = rte::take_launch_environment().value_or(rte::LaunchEnvironment{});
  CHECK((launch.job == JobId{5} && launch.tree == JobId{6} && launch.has_parent && launch.detached));
  CHECK(launch.initial_errhandler == "mpi_errors_return");
  CHECK_FALSE(rte::take_launch_environment().has_value());
}

TEST_CASE("the missing ranks are those that the others wait for") {
  rte::JobStatus status{.started = true, .ranks = std::vector<rte::RankStatus>(6)};
  status.ranks[1].joined = status.ranks[5].joined = true;
  CHECK(describe_missing_ranks(status) == "ranks 0, 2-4 did not call MPI_Init");
  for (rte::RankStatus& rank : status.ranks) rank.joined = rank.arrived = true;
  CHECK(describe_missing_ranks(status).empty());
  status.ranks[3].arrived = false;
  CHECK(describe_missing_ranks(status).starts_with("rank 3 did not finish MPI_Init"));
}
