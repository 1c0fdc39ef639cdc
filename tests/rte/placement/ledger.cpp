#include "rte/placement/ledger.hpp"

#include "rte/keys/spawn_keys.hpp"
#include "support/errors.hpp"
#include "support/scratch.hpp"

using namespace libdpm;
using namespace libdpm::rte;

namespace {

JobSpec job_of(int count, const Info& info, const Allocation& allocation = {}) {
  JobSpec job = describe_job(std::vector<ProgramRequest>{{"true", {}, count, info}});
  job.allocation = allocation;
  return job;
}

/// The ranks' hosts, with "." for this one.
std::string shown(const Placement& placement) {
  std::string text;
  for (const RankPlace& rank : placement.ranks) {
    text += is_this_host(placement.hosts.at(rank.host)) ? "." : placement.hosts.at(rank.host);
  }
  return text;
}

std::string placed(int count, const Info& info, const Allocation& allocation = {}) {
  return shown(Ledger().place(job_of(count, info, allocation)));
}

Allocation slurm(std::vector<int> taken) {
  return {parse_host_list("a:2,localhost:2"), std::move(taken), BatchSystem::slurm};
}

/// As a launcher grants them: they are no limit.
Allocation launchers(std::string_view file, std::vector<int> taken) {
  return {.hosts = parse_host_file(file), .taken = std::move(taken), .is_limit = false};
}

}  // namespace

TEST_CASE("without stated slots, any number of ranks fits on this host") {
  const Placement placement = Ledger().place(job_of(500, {{"soft", "1:500"}}));
  CHECK(placement.counts == std::vector{500});
  CHECK(placement.is_local);
  CHECK(placement.ranks.back().binding.cpus.empty());
}

TEST_CASE("keys choose the host of each rank") {
  CHECK(placed(5, {{"host", "a,b"}}) == "ababa");
  CHECK(placed(4, {{"hosts", "a:3,b:3"}}) == "aaab");
  CHECK(placed(5, {{"host", "a:3,b:2"}, {"map_by", "node"}}) == "ababa");
  CHECK(placed(5, {{"host", "a:3,b:2"}, {"rank_by", "node"}}) == "ababa");
  CHECK(placed(4, {{"host", "a,b"}, {"map_by", "node"}, {"rank_by", "slot"}}) == "aabb");
  CHECK(placed(5, {{"host", "a,b,c"}, {"npernode", "2"}}) == "aabbc");
  CHECK(placed(4, {{"host", "b,a,a,b,c"}, {"mapper", "seq"}}) == "baab");
  CHECK(placed(2, {{"host", "localhost,a"}, {"map_by", "slot:NOLOCAL"}}) == "aa");
  CHECK(placed(2, {{"host", "localhost,a"}, {"arch", "vax"}}) == "aa");
  CHECK(placed(5, {{"host", "a:2,b:1"}, {"map_by", ":oversubscribe"}}) == "aabaa");
}

TEST_CASE("ppr counts a host's objects") {
  const ScopedVariable topology("HWLOC_SYNTHETIC", "package:2 core:2 pu:1");
  CHECK(placed(5, {{"host", "a,b"}, {"ppr", "2:package"}}) == "aaaab");
  CHECK(placed(9, {{"bind_to", "core"}, {"soft", "1:9"}}) == "....");
}

TEST_CASE("a request that does not fit names the key") {
  check_fails(Failure::spawn, "host leaves room for 3", [] { placed(4, {{"host", "a:2,b:1"}}); });
  check_fails(Failure::spawn, "pernode leaves room for 1", [] { placed(2, {{"pernode", "true"}}); });
  check_fails(Failure::spawn, "soft key needs 4", [] { placed(8, {{"host", "a:3"}, {"soft", "4:8"}}); });
  check_fails(Failure::spawn, "arch", [] { placed(1, {{"arch", "vax"}}); });
  check_fails(Failure::spawn, "z is not in the Slurm allocation", [] { placed(1, {{"host", "z"}}, slurm({0, 1})); });
}

TEST_CASE("max_slots holds even for a job that may oversubscribe") {
  const ScratchFolder folder;
  const std::string file = folder.write("hosts", "a slots=1 max_slots=3");
  CHECK(placed(9, {{"hostfile", file}, {"soft", "1:9"}}) == "a");
  CHECK(placed(9, {{"hostfile", file}, {"soft", "1:9"}, {"map_by", "slot:oversubscribe"}}) == "aaa");
}

TEST_CASE("slots come back when a job's placement is dropped") {
  Ledger ledger;
  const JobSpec job = job_of(3, {{"host", "a:2,b:2"}, {"soft", "0:3"}});
  Placement first = ledger.place(job);
  const Placement second = ledger.place(job);
  CHECK(shown(second) == "b");
  CHECK(ledger.place(job).counts == std::vector{0});
  first = {};
  CHECK(shown(ledger.place(job)) == "aab");
}

TEST_CASE("an allocation's free slots are a limit, and this host's go first") {
  CHECK(placed(8, {{"soft", "1:8"}}, slurm({0, 1})) == ".aa");
  CHECK(placed(8, {{"soft", "1:8"}, {"host", "a"}}, slurm({1, 1})) == "a");
  check_fails(Failure::spawn, "the allocation leaves room for 3", [] { placed(4, {}, slurm({0, 1})); });
}

TEST_CASE("an allocation that is no limit is filled first, and then oversubscribed") {
  const Allocation three_free = launchers("a:2\nlocalhost:2", {0, 1});
  CHECK(placed(5, {}, three_free) == ".aa..");
  CHECK(placed(5, {{"soft", "1:5"}}, three_free) == ".aa");
  CHECK(placed(5, {{"soft", "0:5"}}, launchers("a:2\nlocalhost:2", {2, 2})) == "..aa.");
  CHECK(placed(3, {}, launchers("localhost slots=1 max_slots=1\na:1", {1, 0})) == "aaa");
  CHECK(placed(2, {}, launchers("localhost slots=1 max_slots=1", {1})) == "..");
  check_fails(Failure::spawn, "host leaves room for 1", [&] { placed(2, {{"host", "a:1"}}, three_free); });
}

TEST_CASE("a key finds the allocation's host by place or without its domain, and takes its login") {
  const Allocation allocation = launchers("localhost:1\nme@a.site:2 port=22\nb:1\nc:1", {1, 0, 1, 0});
  CHECK(placed(3, {{"host", "+n2,+e"}}, allocation) == "a.sitea.sitec");
  const Placement placement = Ledger().place(job_of(1, {{"host", "a"}}, allocation));
  CHECK((placement.hosts.at(0) == "a.site" && placement.logins.at(0) == Login{"me", 22}));
  check_fails(Failure::spawn, "the info key host: +n4", [&] { placed(1, {{"host", "+n4"}}, allocation); });
  check_fails(Failure::spawn, "add-host", [&] { placed(1, {{"add-host", "+e"}}, allocation); });
}

TEST_CASE("slots that are released early come back once") {
  Ledger ledger;
  const JobSpec job = job_of(3, {{"host", "a:2"}, {"soft", "0:3"}});
  Placement first = ledger.place(job);
  ledger.release(first.lease);
  const Placement second = ledger.place(job);
  first = {};
  CHECK(shown(second) == "aa");
  CHECK(ledger.place(job).counts == std::vector{0});
}

TEST_CASE("a ledger that learns of another's jobs counts them, and uses its allocation") {
  Ledger home;
  const Placement held = home.place(job_of(1, {{"host", "a"}}, {parse_host_list("a:2,b:2"), {0, 1}}));
  Ledger other;
  other.learn(home.account(false));
  CHECK(shown(other.place(job_of(9, {{"soft", "1:9"}}, {.is_fallback = true}))) == "ab");
  other.learn({});
  CHECK(shown(other.place(job_of(9, {{"soft", "1:9"}}, {.is_fallback = true}))) == "aab");
}

TEST_CASE("a soft program leaves room for a hard one after it") {
  const Info hosts{{"host", "a:4"}};
  Info soft = hosts;
  soft["soft"] = "1:9";
  const JobSpec job = describe_job(std::vector<ProgramRequest>{{"true", {}, 9, soft}, {"true", {}, 1, hosts}});
  CHECK(Ledger().place(job).counts == std::vector{3, 1});
}

TEST_CASE("an added host serves later jobs too") {
  Ledger ledger;
  CHECK(shown(ledger.place(job_of(1, {{"add-host", "a:2"}}))) == "a");
  CHECK(shown(ledger.place(job_of(4, {}))) == ".aa.");
}
