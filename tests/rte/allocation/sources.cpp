#include "rte/allocation/sources.hpp"

#include "rte/allocation/mpiexec_line.hpp"
#include "rte/allocation/universe.hpp"
#include "rte/base/text.hpp"
#include "rte/hosts/batch_formats.hpp"
#include "support/errors.hpp"
#include "support/hosts.hpp"
#include "support/scratch.hpp"

using namespace libdpm;
using namespace libdpm::rte;

namespace {

MpiexecLine parsed(MpiFamily mpi, std::string_view text) {
  const std::vector<std::string_view> words = split(text, ' ');
  MpiexecLine line;
  parse_mpiexec_line(std::vector<std::string>(words.begin(), words.end()), mpi, line);
  return line;
}

using Words = std::vector<std::string>;

}  // namespace

TEST_CASE("Slurm's short forms are written out") {
  CHECK(shown(parse_slurm_hosts("n[08-10,7],gpu", "4(x3),2,1")) == "n08:4 n09:4 n10:4 n7:2 gpu:1");
  CHECK(shown(parse_slurm_hosts("r[1-2]n[1,3]x", "1(x4)")) == "r1n1x:1 r1n3x:1 r2n1x:1 r2n3x:1");
  check_fails(Failure::spawn, "2 hosts come with 1", [] { parse_slurm_hosts("a,b", "1"); });
  check_fails(Failure::spawn, "not a range", [] { parse_slurm_hosts("a[3-1]", "1"); });
  check_fails(Failure::spawn, "more than", [] { parse_slurm_hosts("a[0-99999]b[0-99999]", "1"); });
}

TEST_CASE("node files mean the same however they were saved") {
  for (const char* text : {"a\na\nb\na\n", "\uFEFF# job 7\r\na\r\n\r\n\tA \r\nb # fat\r\na"}) {
    CHECK(shown(parse_node_file(text)) == "a:3 b:1");
  }
  for (const char* text : {"a 2 all.q@a UNDEFINED\nb 1 all.q@b 0,0:0,1\na 1 long.q@a <NULL>\n",
                           "# job 7\r\n\r\na\t3\tall.q@a\r\n  b  1 # fat\r\n"}) {
    CHECK(shown(parse_pe_hostfile(text)) == "a:3 b:1");
  }
  for (const char* text : {"a 2 b 1 a 1 ", "a\t3\r\nb 1\r\n"}) CHECK(shown(parse_lsf_hosts(text)) == "a:3 b:1");
}

TEST_CASE("a node file may have more lines than a list has hosts") {
  std::string text;
  for (std::size_t slot = 0; slot <= host_limit; ++slot) text += "a\n";
  CHECK(parse_node_file(text).at(0).slots == host_limit + 1);
}

TEST_CASE("a malformed node file is refused, with the file and the line") {
  const ScratchFolder folder;
  for (const char* variable : {"PBS_NODEFILE", "LSB_DJOB_HOSTFILE", "PE_HOSTFILE", "DPM_HOSTFILE"}) {
    const ScopedVariable file(variable, folder.write("nodes", "\r\n# two\r\nb many\r\n"));
    check_fails(Failure::spawn, variable, find_allocation);
    check_fails(Failure::spawn, "nodes\": line 3: \"many\"", find_allocation);
    CHECK(universe_size() == 1);
  }
  check_fails(Failure::spawn, "\"b\" lacks its number", [] { parse_lsf_hosts("a 1 b"); });
  check_fails(Failure::spawn, "not a host name", [] { parse_node_file("-oProxyCommand"); });
}

TEST_CASE("Flux's hosts come in the order of their ranks, with a slot for each core") {
  const auto resources = [](const std::string& entries) {
    return R"({"version": 1, "execution": {"nodelist": ["n[7-8]", "gpu"], "R_lite": [)" + entries + "]}}";
  };
  CHECK(shown(parse_flux_resources(resources(R"({"rank": "4", "children": {"core": "0,2-3", "gpu": "0"}},
                                                {"rank": "2,9", "children": {"core": "0-47"}})"))) ==
        "n7:48 n8:3 gpu:48");
  check_fails(Failure::spawn, "3 hosts come with 0", [&] { parse_flux_resources(resources("")); });
  check_fails(Failure::spawn, "more than",
              [&] { parse_flux_resources(resources(R"({"rank": "0-4000000000", "children": {"core": "0"}})")); });
  check_fails(Failure::spawn, "not a resource set", [] { parse_flux_resources("{\"version\": 1}"); });
  check_fails(Failure::spawn, "not a resource set", [] { parse_flux_resources(std::string(100'000, '[')); });
}

TEST_CASE("mpiexec's options are told from its programs' arguments") {
  const MpiexecLine open_mpi = parsed(
      MpiFamily::openmpi, "--mca a -H -x -H --oversubscribe -H a:2 -n 1 ./m -host z : --hostfile=h --app f ./w -H y");
  CHECK((open_mpi.host_lists == Words{"a:2"} && open_mpi.host_files == Words{"h"}));
  CHECK(open_mpi.program_files == Words{"f"});
  const MpiexecLine hydra =
      parsed(MpiFamily::mpich, "-genv A -f -env B=1 -launcher fork -l -f h -n 1 ./m -f z : -hosts");
  CHECK((hydra.host_files == Words{"h"} && hydra.host_lists.empty()));
  CHECK(hydra.variables == Info{{"HYDRA_LAUNCHER", "fork"}});
}

TEST_CASE("Slurm's slots are a limit unless the first job has all that was asked for") {
  const auto granted = [](const char* processors, int per_task, int threads_per_core, int ranks) {
    const Allocation allocation = slurm_allocation(parse_host_list(processors), per_task, threads_per_core, ranks);
    return shown(allocation.hosts) + (allocation.is_limit ? " at most" : "");
  };
  CHECK(granted("a:8,b:8", 2, 1, 3) == "a:4 b:4 at most");
  CHECK(granted("a:2,b:2", 1, 1, 4) == "a:2 b:2");
  CHECK(granted("a:4", 4, 1, 1) == "a:4");
  CHECK(granted("a:2", 1, 1, 1) == "a:2 at most");
  CHECK(granted("a:2", 1, 2, 1) == "a:2");
  CHECK(granted("a:8", 1, 2, 1) == "a:8 at most");
}

TEST_CASE("the allocation is Slurm's, less what the job itself fills") {
  const ScopedVariable nodes("SLURM_JOB_NODELIST", "n[1-2]");
  const ScopedVariable cpus("SLURM_JOB_CPUS_PER_NODE", "8(x2)");
  const ScopedVariable width("SLURM_CPUS_PER_TASK", "2");
  const ScopedVariable step("SLURM_STEP_NODELIST", "n2");
  const ScopedVariable tasks("SLURM_STEP_TASKS_PER_NODE", "3");
  const ScopedVariable for_old_scripts("LSB_MCPU_HOSTS", "other 1");
  const Allocation allocation = find_allocation();
  CHECK(shown(allocation.hosts) == "n1:4 n2:4");
  CHECK(allocation.taken == std::vector{0, 3});
  CHECK(universe_size() == 8);

  const ScopedVariable stated("MPIEXEC_UNIVERSE_SIZE", "5");
  CHECK(universe_size() == 5);
}

TEST_CASE("a node file that only the job's first host has is no error") {
  const ScopedVariable file("PBS_NODEFILE", "/none/aux/7.server");
  CHECK(find_allocation().hosts.empty());
  CHECK(find_allocation().batch_system == BatchSystem::pbs);
}
