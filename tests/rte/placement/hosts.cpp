#include "rte/placement/hosts.hpp"

#include "rte/placement/soft.hpp"
#include "rte/placement/universe.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"

using namespace libdpm;
using namespace libdpm::rte;
using namespace std::string_literals;

namespace {

std::string shown(const std::vector<Host>& hosts) {
  std::string text;
  for (const Host& host : hosts) {
    text += (text.empty() ? "" : " ") + host.name + (host.limited ? ":" + std::to_string(host.slots) : "");
    if (host.max_slots) text += "/" + std::to_string(*host.max_slots);
  }
  return text;
}

}  // namespace

TEST_CASE("a host file means the same however it was saved") {
  for (const std::string text : {
           "a slots=2\nb slots=4\nc\n",
           "a:2\nb:4\nc",
           "a slots=2\r\nb slots=4\r\nc\r\n",
           "a slots=2\rb slots=4\rc\r",
           "\uFEFFa\tslots=2\nb \t SLOTS = 4\n  c  \n\n\n",
           "# my cluster\n\na : 2  # the fast one\nb:4 ifhn=eth0 binding=user:0,1\n#d\nc#last\n",
           "a cpu=2\nb count=4 user=me\nme@c\n",
       }) {
    CAPTURE(text);
    CHECK(shown(parse_host_file(text)) == "a:2 b:4 c");
  }
  CHECK(shown(parse_host_file("a slots=2 max_slots=4\nb max-slots=3\nhead slots=0")) == "a:2/4 b:3/3 head:0");
}

TEST_CASE("a host file that could mean two things is refused, with the line") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a\nb 4\n", "line 2: \"4\" follows the host"},
      {"a,b\n", "line 1: \"a,b\" is not a host name"},
      {"\r\n\r\na slot=2", "line 3: \"slot\" is neither"},
      {"a:2 slots=3", "given twice"},
      {"a slots=-1", "not a number of slots"},
      {"a slots=2.5", "not a number of slots"},
      {"a slots=4 max_slots=2", "less than"},
      {"-oProxyCommand", "not a host name"},
      {"a;b", "not a host name"},
      {"# nothing\n", "names no host"},
      {"\xFF\xFEz\0\n\0"s, "UTF-8"},
  };
  for (const auto& entry : cases) check_fails(Failure::spawn, entry.second, [&] { parse_host_file(entry.first); });
}

TEST_CASE("entries for one host add up, whatever their spelling") {
  CHECK(shown(merge_hosts(parse_host_list(" a:2, b ,A:3,"))) == "a:5 b");
  CHECK(merge_hosts(parse_host_list("localhost,127.0.0.1," + this_host_name())).at(0).slots == 3);
  CHECK_FALSE(is_this_host("elsewhere.invalid"));
}

TEST_CASE("Slurm's short forms are written out") {
  CHECK(shown(parse_slurm_hosts("n[08-10,7],gpu", "4(x3),2,1")) == "n08:4 n09:4 n10:4 n7:2 gpu:1");
  CHECK(shown(parse_slurm_hosts("r[1-2]n[1,3]x", "1(x4)")) == "r1n1x:1 r1n3x:1 r2n1x:1 r2n3x:1");
  check_fails(Failure::spawn, "2 hosts come with 1", [] { parse_slurm_hosts("a,b", "1"); });
  check_fails(Failure::spawn, "not a range", [] { parse_slurm_hosts("a[3-1]", "1"); });
  check_fails(Failure::spawn, "more than", [] { parse_slurm_hosts("a[0-99999]b[0-99999]", "1"); });
}

TEST_CASE("soft allows what the standard's triplets say") {
  const auto largest = [](std::string_view text, int most) { return largest_allowed(parse_soft(text), most); };
  CHECK(largest("2:10:2,7", 9) == 8);
  CHECK(largest("2:10:2,7", 7) == 7);
  CHECK(largest("2:10:2,7", 1) == std::nullopt);
  CHECK(largest("10:2:-3", 9) == 7);
  CHECK(largest("10:2:-3", 3) == std::nullopt);
  CHECK(largest("-5:9:3", 6) == 4);
  CHECK(largest(" 0 : 4 ", 0) == 0);
  CHECK(largest("-2147483648:2147483647:2147483647", 2147483647) == 2147483646);
  for (const char* bad : {"", "a", "1:", "1:2:3:4", "1:4:0", "4:1", "1:4:-1", "-3", "1,,2"}) {
    check_fails(Failure::spawn, "", [&] { parse_soft(bad); });
  }
}

TEST_CASE("the allocation is Slurm's, less what the job itself fills") {
  const ScopedVariable nodes("SLURM_JOB_NODELIST", "n[1-2]");
  const ScopedVariable cpus("SLURM_JOB_CPUS_PER_NODE", "8(x2)");
  const ScopedVariable width("SLURM_CPUS_PER_TASK", "2");
  const ScopedVariable step("SLURM_STEP_NODELIST", "n2");
  const ScopedVariable tasks("SLURM_STEP_TASKS_PER_NODE", "3");
  const Allocation allocation = find_allocation();
  CHECK(shown(allocation.hosts) == "n1:4 n2:4");
  CHECK(allocation.taken == std::vector{0, 3});
  CHECK(universe_size() == 8);

  const ScopedVariable stated("MPIEXEC_UNIVERSE_SIZE", "5");
  CHECK(universe_size() == 5);
}

TEST_CASE("a bad DPM_HOSTFILE is named") {
  const ScratchFolder folder;
  const ScopedVariable file("DPM_HOSTFILE", folder.write("hosts", "a slots=many"));
  check_fails(Failure::spawn, "DPM_HOSTFILE: line 1", find_allocation);
  CHECK(universe_size() == 1);
}
