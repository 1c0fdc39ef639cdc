#include "rte/placement/ledger.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "rte/base/error.hpp"
#include "rte/placement/mapper.hpp"

namespace libdpm::rte {
namespace {

/// Ranks by host_identity().
using Tally = std::map<std::string, int>;

int count_in(const Tally& tally, const std::string& host) {
  const auto found = tally.find(host);
  return found == tally.end() ? 0 : found->second;
}

int fewest_wanted(const ProgramSpec& program) {
  int fewest = program.processes;
  for (const CountRange& range : program.soft) fewest = std::min(fewest, range.first);
  return fewest;
}

/// The key to blame if a program does not fit.
std::string limiting_key(const ProgramSpec& program, const Layout& layout) {
  if (layout.per_object > 0) return "ppr, npernode or pernode";
  if (!program.hosts_key.empty()) return program.hosts_key;
  if (layout.not_local || layout.cores_per_rank > 0) return "map_by";
  return layout.bind_to && layout.binding_level() ? "bind_to" : "";
}

[[noreturn]] void refuse(const ProgramSpec& program, const Layout& layout, std::int64_t room) {
  const std::string key = limiting_key(program, layout);
  fail(Failure::spawn, "{} leaves room for {} more processes, and {} {} {}",
       key.empty() ? "the allocation" : "the info key " + key, room, quote(program.arguments.at(0)),
       program.soft.empty() ? "needs" : "by its soft key needs", fewest_wanted(program));
}

}  // namespace

struct Ledger::Books {
  /// The tree's first job, which counts against the allocation's slots but not against those that a key gives.
  std::optional<Tally> first;
  /// All later jobs that still run.
  Tally spawned;
  std::vector<Host> added;
  CpuLoad load;
  std::optional<Topology> loaded_topology;

  const Topology& topology() {
    if (!loaded_topology) loaded_topology = load_topology();
    return *loaded_topology;
  }

  /// Where programs that name no host run, this host first.
  std::vector<Host> pool(const Allocation& allocation, const Tally& root_job) const {
    std::vector<Host> hosts = allocation.hosts;
    // Most jobs ask Slurm for just their own ranks. Such an allocation says nothing about children, who share it.
    const auto is_full = [&](const Host& host) { return count_in(root_job, host_identity(host.name)) >= host.slots; };
    if (allocation.from_slurm && std::ranges::all_of(hosts, is_full)) {
      for (Host& host : hosts) host.limited = false;
    }
    if (hosts.empty()) hosts.push_back({.name = this_host_name()});
    hosts.insert(hosts.end(), added.begin(), added.end());
    hosts = merge_hosts(hosts);
    std::stable_partition(hosts.begin(), hosts.end(), [](const Host& host) { return is_this_host(host.name); });
    return hosts;
  }

  /// How many of one job's ranks the layout lets a host have. Other hosts are taken to be built like this one.
  int layout_room(const Layout& layout, bool is_local) {
    if (is_local && layout.not_local) return 0;
    int room = unlimited;
    if (layout.per_object > 0) {
      const std::size_t objects =
          layout.map_by == Level::node ? 1 : objects_of(topology(), layout.map_by, "ppr").size();
      room = layout.per_object * static_cast<int>(objects);
    }
    if (is_local && layout.binding_level()) room = std::min(room, binding_capacity(topology(), layout).value_or(room));
    return room;
  }

  /// `own` holds the ranks of the job's earlier programs.
  std::vector<Vacancy> vacancies(const JobSpec& job, const ProgramSpec& program, const Tally& own) {
    const Tally root_job = first.value_or(Tally{});
    const std::vector<Host> granted = pool(job.allocation, root_job);
    std::map<std::string, const Host*> grants;
    for (const Host& host : granted) grants[host_identity(host.name)] = &host;

    std::vector<Vacancy> found;
    for (const Host& named : program.hosts.empty() ? granted : merge_hosts(program.hosts)) {
      const std::string identity = host_identity(named.name);
      const bool is_local = is_this_host(named.name);
      if (is_local && !program.architecture.empty() && !has_architecture(program.architecture)) continue;
      const auto grant = grants.find(identity);
      if (grant == grants.end() && job.allocation.from_slurm && !is_local) {
        fail(Failure::spawn, "the info key {}: {} is not in the Slurm allocation", program.hosts_key, named.name);
      }
      const bool by_grant =
          grant != grants.end() && (program.hosts.empty() || (!named.limited && grant->second->limited));
      const Host& host = by_grant ? *grant->second : named;
      const int busy =
          count_in(spawned, identity) + count_in(own, identity) + (by_grant ? count_in(root_job, identity) : 0);
      const int limit = host.limited && !job.layout.oversubscribe ? host.slots : host.max_slots.value_or(unlimited);
      const int room = std::min(limit - busy, layout_room(job.layout, is_local) - count_in(own, identity));
      found.push_back({grant != grants.end() ? grant->second->name : named.name, host.slots, busy, std::max(room, 0)});
    }
    if (found.empty()) {
      fail(Failure::spawn, "the info key arch: this host is {}, not {}", this_architecture(),
           quote(program.architecture));
    }
    return job.layout.sequential && !program.hosts.empty() ? in_sequence(program.hosts, found) : found;
  }

  /// One vacancy for each entry of a host list, for as long as its host has room.
  static std::vector<Vacancy> in_sequence(const std::vector<Host>& entries, std::vector<Vacancy> hosts) {
    std::map<std::string, Vacancy*> by_identity;
    for (Vacancy& host : hosts) by_identity[host_identity(host.name)] = &host;
    std::vector<Vacancy> sequence;
    for (const Host& entry : entries) {
      Vacancy* host = by_identity[host_identity(entry.name)];
      if (host != nullptr && host->room-- > 0) sequence.push_back({.name = host->name, .room = 1});
    }
    return sequence;
  }

  /// Decides everything, and writes nothing down.
  Placement plan(const JobSpec& job, Tally& own) {
    Placement placement;
    std::map<std::string, int> positions;
    for (int index = 0; index < std::ssize(job.programs); ++index) {
      const ProgramSpec& program = job.programs[index];
      const std::vector<Vacancy> hosts = vacancies(job, program, own);
      const std::int64_t room = std::min<std::int64_t>(room_in(hosts), job_size_limit - std::ssize(placement.ranks));
      // A soft program leaves what later ones on the same hosts cannot do without.
      std::int64_t spare = room;
      for (int later = index + 1; later < std::ssize(job.programs) && !program.soft.empty(); ++later) {
        if (job.programs[later].hosts == program.hosts) spare -= fewest_wanted(job.programs[later]);
      }
      const int most = static_cast<int>(std::min<std::int64_t>(std::max<std::int64_t>(spare, 0), program.processes));
      const auto count = program.soft.empty() ? program.processes : largest_allowed(program.soft, most);
      if (!count || *count < 0 || *count > most) refuse(program, job.layout, most);

      placement.counts.push_back(*count);
      for (const int at : map_ranks(hosts, job.layout, *count)) {
        const std::string identity = host_identity(hosts[at].name);
        const auto [position, is_new] = positions.emplace(identity, placement.hosts.size());
        if (is_new) placement.hosts.push_back(hosts[at].name);
        ++own[identity];
        placement.ranks.push_back({.program = index, .host = position->second});
      }
    }

    placement.is_local = std::ranges::all_of(placement.hosts, is_this_host);
    if (placement.is_local && job.layout.binding_level()) {
      auto bindings = bind_ranks(topology(), job.layout, static_cast<int>(placement.ranks.size()), load);
      for (std::size_t rank = 0; rank < bindings.size(); ++rank) placement.ranks[rank].binding = bindings[rank];
    }
    return placement;
  }

  void admit_hosts(const JobSpec& job) {
    for (const ProgramSpec& program : job.programs) {
      for (const Host& host : merge_hosts(program.added_hosts)) {
        std::erase_if(added, [&](const Host& old) { return host_identity(old.name) == host_identity(host.name); });
        if (!is_this_host(host.name)) added.push_back(host);
      }
    }
  }
};

Ledger::Ledger() : books_(std::make_shared<Books>()) {}

Placement Ledger::place(const JobSpec& job) {
  if (!books_->first && !job.is_root) {
    Tally& first = books_->first.emplace();
    const Allocation& allocation = job.allocation;
    for (std::size_t at = 0; at < std::min(allocation.hosts.size(), allocation.taken.size()); ++at) {
      first[host_identity(allocation.hosts[at].name)] = allocation.taken[at];
    }
  }
  Tally own;
  Placement placement = books_->plan(job, own);
  books_->admit_hosts(job);

  CpuLoad load;
  for (const RankPlace& rank : placement.ranks) add_load(load, rank.binding.cpus, 1);
  if (job.is_root) books_->first = std::exchange(own, {});
  const auto enter = [books = books_, own, load](int sign) {
    for (const auto& [host, ranks] : own) books->spawned[host] += sign * ranks;
    for (const auto& [cpu, share] : load) books->load[cpu] += sign * share;
  };
  enter(1);
  placement.lease = std::shared_ptr<void>(books_.get(), [enter](void*) { enter(-1); });
  return placement;
}

std::string describe(const JobSpec& job, const Placement& placement) {
  std::string lines;
  for (std::size_t rank = 0; rank < placement.ranks.size(); ++rank) {
    const RankPlace& place = placement.ranks[rank];
    const std::optional<Level> level = job.layout.binding_level();
    std::string binding = level ? fmt::format("bound by {}", to_string(*level)) : "not bound";
    if (!place.binding.cpus.empty()) binding += " to processors " + as_ranges(place.binding.cpus);
    lines += fmt::format("rank {} runs {} on {}, {}\n", rank, quote(job.programs[place.program].arguments.at(0)),
                         placement.hosts[place.host], binding);
  }
  return lines;
}

}  // namespace libdpm::rte
