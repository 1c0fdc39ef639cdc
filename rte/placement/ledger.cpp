#include "rte/placement/ledger.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "rte/base/error.hpp"
#include "rte/placement/mapper.hpp"

namespace libdpm::rte {
namespace {

/// What gives way, in turn, for a job that does not fit an allocation that is no limit.
enum class Strictness { slots, max_slots, none };

/// What one job holds.
struct Holding {
  Tally ranks;
  CpuLoad load;
  /// Its ranks are tallied in Books::first instead.
  bool is_first = false;
  /// Those whose slots have come back.
  std::set<int> released;
};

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

/// How many of a program's processes start where there is room for `most`. Nothing if they do not fit.
std::optional<int> count_for(const ProgramSpec& program, int most) {
  const auto count = program.soft.empty() ? program.processes : largest_allowed(program.soft, most);
  return count >= 0 && count <= most ? count : std::nullopt;
}

Tally by_identity(const Tally& portable) {
  Tally tally;
  for (const auto& [name, ranks] : portable) tally[host_identity(name)] += ranks;
  return tally;
}

/// Finds hosts by name. A batch system often gives the domain and a user does not, or the other way round.
class HostIndex {
 public:
  explicit HostIndex(const std::vector<Host>& hosts) {
    for (const Host& host : hosts) {
      const std::string identity = host_identity(host.name);
      exact_[identity] = &host;
      const auto [entry, is_new] = without_domain_.emplace(first_label(identity), &host);
      if (!is_new) entry->second = nullptr;
    }
  }

  /// Null if there is none, or several.
  const Host* find(const std::string& name) const {
    const std::string identity = host_identity(name);
    if (const auto entry = exact_.find(identity); entry != exact_.end()) return entry->second;
    const auto entry = without_domain_.find(first_label(identity));
    if (entry == without_domain_.end() || entry->second == nullptr) return nullptr;
    return identity == entry->first || host_identity(entry->second->name) == entry->first ? entry->second : nullptr;
  }

 private:
  static std::string first_label(const std::string& name) { return name.substr(0, name.find('.')); }

  std::map<std::string, const Host*> exact_;
  std::map<std::string, const Host*> without_domain_;
};

}  // namespace

/// Tallies go by host_identity().
struct Ledger::Books {
  Allocation allocation;
  /// The tree's first job, which counts against the allocation's slots but not against those that a key gives.
  std::optional<Tally> first;
  /// The later jobs that hold slots: those that were placed here, and on other hosts.
  Tally spawned;
  Tally elsewhere;
  /// By lease.
  std::map<const void*, std::shared_ptr<Holding>> holdings;
  std::vector<Host> added;
  std::set<std::string> unreachable;
  CpuLoad load;
  std::optional<Topology> loaded_topology;
  std::function<void()> freed;

  const Topology& topology() {
    if (!loaded_topology) loaded_topology = load_topology();
    return *loaded_topology;
  }

  int first_on(const std::string& identity) const { return first ? count_in(*first, identity) : 0; }
  int spawned_on(const std::string& identity) const {
    return count_in(spawned, identity) + count_in(elsewhere, identity);
  }

  /// Where programs that name no host run, in the order in which they were granted.
  std::vector<Host> pool(Strictness strictness) const {
    std::vector<Host> hosts = allocation.hosts;
    for (Host& host : hosts) {
      if (strictness != Strictness::slots) host.limited = false;
      if (strictness == Strictness::none) host.max_slots.reset();
    }
    if (hosts.empty()) hosts.push_back({.name = this_host_name()});
    hosts.insert(hosts.end(), added.begin(), added.end());
    for (Host& host : hosts) {
      if (unreachable.empty() || !unreachable.contains(host_identity(host.name))) continue;
      host.slots = 0;
      host.max_slots = 0;
    }
    return merge_hosts(hosts);
  }

  /// The entries of a program's host list, with names in place of "+n" and "+e".
  std::vector<Host> named_hosts(const ProgramSpec& program, const std::vector<Host>& granted, const Tally& own) const {
    if (std::ranges::none_of(program.hosts, &Host::is_relative)) return program.hosts;
    std::vector<Host> empty;
    for (const Host& host : granted) {
      const std::string identity = host_identity(host.name);
      const bool has_requester = first && is_this_host(host.name);
      if (!has_requester && first_on(identity) + spawned_on(identity) + count_in(own, identity) == 0) {
        empty.push_back(host);
      }
    }
    try {
      return resolve_relative_hosts(program.hosts, granted, empty);
    } catch (const Error& error) {
      fail(Failure::spawn, "the info key {}: {}", program.hosts_key, error.what());
    }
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
  std::vector<FreeSlots> vacancies(const JobSpec& job, const ProgramSpec& program, const Tally& own,
                                   Strictness strictness) {
    std::vector<Host> granted = pool(strictness);
    std::vector<Host> entries = named_hosts(program, granted, own);
    std::stable_partition(granted.begin(), granted.end(), [](const Host& host) { return is_this_host(host.name); });
    const HostIndex grants(granted);
    for (Host& entry : entries) {
      if (const Host* grant = grants.find(entry.name)) entry.name = grant->name;
    }

    std::vector<FreeSlots> found;
    for (const Host& named : entries.empty() ? granted : merge_hosts(entries)) {
      const std::string identity = host_identity(named.name);
      const bool is_local = is_this_host(named.name);
      if (is_local && !program.architecture.empty() && !has_architecture(program.architecture)) continue;
      const Host* grant = grants.find(named.name);
      if (grant == nullptr && job.allocation.batch_system == BatchSystem::slurm && !is_local) {
        fail(Failure::spawn, "the info key {}: {} is not in the Slurm allocation", program.hosts_key, named.name);
      }
      const bool by_grant = grant != nullptr && (entries.empty() || (!named.limited && grant->limited));
      const Host& host = by_grant ? *grant : named;
      const int busy = spawned_on(identity) + count_in(own, identity) + (by_grant ? first_on(identity) : 0);
      const int limit = host.limited && !job.layout.oversubscribe ? host.slots : host.max_slots.value_or(unlimited);
      const int room = std::min(limit - busy, layout_room(job.layout, is_local) - count_in(own, identity));
      const Login& login = grant != nullptr && named.login == Login{} ? grant->login : named.login;
      found.push_back({named.name, host.slots, busy, std::max(room, 0), login});
    }
    if (found.empty()) {
      fail(Failure::spawn, "the info key arch: this host is {}, not {}", this_architecture(),
           quote(program.architecture));
    }
    return job.layout.sequential && !entries.empty() ? in_sequence(entries, found) : found;
  }

  /// One vacancy for each entry of a host list, for as long as its host has room.
  static std::vector<FreeSlots> in_sequence(const std::vector<Host>& entries, std::vector<FreeSlots> hosts) {
    std::map<std::string, FreeSlots*> vacancy_of;
    for (FreeSlots& host : hosts) vacancy_of[host_identity(host.name)] = &host;
    std::vector<FreeSlots> sequence;
    for (const Host& entry : entries) {
      FreeSlots* host = vacancy_of[host_identity(entry.name)];
      if (host != nullptr && host->room-- > 0)
        sequence.push_back({.name = host->name, .room = 1, .login = host->login});
    }
    return sequence;
  }

  /// How many processes one program of a job gets, and among which hosts. `placed` counts those of earlier programs.
  std::pair<int, std::vector<FreeSlots>> fit(const JobSpec& job, int index, const Tally& own, std::int64_t placed) {
    const ProgramSpec& program = job.programs[index];
    // A soft program leaves what later ones on the same hosts cannot do without.
    std::int64_t reserved = 0;
    for (int later = index + 1; later < std::ssize(job.programs) && !program.soft.empty(); ++later) {
      if (job.programs[later].hosts == program.hosts) reserved += fewest_wanted(job.programs[later]);
    }
    int most = 0;
    for (const Strictness strictness : {Strictness::slots, Strictness::max_slots, Strictness::none}) {
      std::vector<FreeSlots> hosts = vacancies(job, program, own, strictness);
      const std::int64_t room = std::min(room_in(hosts), job_size_limit - placed) - reserved;
      most = static_cast<int>(std::min<std::int64_t>(std::max<std::int64_t>(room, 0), program.processes));
      const std::optional<int> count = count_for(program, most);
      const bool is_last = allocation.is_limit || strictness == Strictness::none;
      if (count && (*count > 0 || is_last)) return {*count, std::move(hosts)};
      if (is_last) break;
    }
    refuse(program, job.layout, most);
  }

  /// Decides everything, and writes nothing down.
  Placement plan(const JobSpec& job, Tally& own) {
    Placement placement;
    std::map<std::string, int> positions;
    for (int index = 0; index < std::ssize(job.programs); ++index) {
      const auto [count, hosts] = fit(job, index, own, std::ssize(placement.ranks));
      placement.counts.push_back(count);
      for (const int at : map_ranks(hosts, job.layout, count)) {
        const std::string identity = host_identity(hosts[at].name);
        const auto [position, is_new] = positions.emplace(identity, placement.hosts.size());
        if (is_new) {
          placement.hosts.push_back(hosts[at].name);
          placement.logins.push_back(hosts[at].login);
        }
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

  void admit_hosts(const std::vector<Host>& hosts) {
    std::set<std::string> identities;
    for (const Host& host : hosts) identities.insert(host_identity(host.name));
    std::erase_if(added, [&](const Host& old) { return identities.contains(host_identity(old.name)); });
    for (const Host& host : merge_hosts(hosts)) {
      if (!is_this_host(host.name)) added.push_back(host);
    }
  }

  /// Only the tree's first job can tell what its launcher was told, and only on some hosts.
  void note_allocation(const JobSpec& job) {
    const Allocation& seen = job.allocation;
    if (allocation.hosts.empty() || (!seen.is_fallback && !seen.hosts.empty())) {
      Info variables = std::move(allocation.launcher_variables);
      allocation = seen;
      allocation.launcher_variables.merge(variables);
    }
    if (first || job.is_root) return;
    first.emplace();
    for (std::size_t at = 0; at < std::min(seen.hosts.size(), seen.taken.size()); ++at) {
      (*first)[host_identity(seen.hosts[at].name)] = seen.taken[at];
    }
  }

  void enter(const Holding& holding, int sign) {
    for (const auto& [host, ranks] : holding.ranks) spawned[host] += sign * ranks;
    for (const auto& [cpu, share] : holding.load) load[cpu] += sign * share;
  }

  void release(const void* lease) {
    const auto holding = holdings.extract(lease);
    if (!holding) return;
    enter(*holding.mapped(), -1);
    if (freed) freed();
  }

  /// This host goes by its name in the allocation, which is what the other hosts know it by.
  Tally portable(Tally tally) const {
    std::erase_if(tally, [](const auto& entry) { return entry.second == 0; });
    const auto own = std::ranges::find_if(allocation.hosts, is_this_host, &Host::name);
    if (const auto here = tally.extract(host_identity(this_host_name()))) {
      tally[own == allocation.hosts.end() ? this_host_name() : portable_name(own->name)] = here.mapped();
    }
    return tally;
  }
};

Ledger::Ledger() : books_(std::make_shared<Books>()) {}

Placement Ledger::place(const JobSpec& job) {
  books_->note_allocation(job);
  for (const ProgramSpec& program : job.programs) {
    for (const Host& host : program.added_hosts) set_reachable(host.name, true);
  }
  const auto holding = std::make_shared<Holding>();
  Placement placement = books_->plan(job, holding->ranks);
  for (const ProgramSpec& program : job.programs) books_->admit_hosts(program.added_hosts);
  if (job.descendants_allocation) books_->allocation = *job.descendants_allocation;

  for (const RankPlace& rank : placement.ranks) add_load(holding->load, rank.binding.cpus, 1);
  holding->is_first = job.is_root;
  if (job.is_root) books_->first = std::exchange(holding->ranks, {});
  books_->enter(*holding, 1);
  books_->holdings[holding.get()] = holding;
  // The lease keeps its Holding, so that no other takes that address.
  placement.lease =
      std::shared_ptr<void>(holding.get(), [books = books_, holding](void* lease) { books->release(lease); });
  return placement;
}

void Ledger::release(const std::shared_ptr<void>& lease) { books_->release(lease.get()); }

void Ledger::release_rank(const Placement& placement, int rank) {
  const auto found = books_->holdings.find(placement.lease.get());
  if (found == books_->holdings.end() || !found->second->released.insert(rank).second) return;
  Holding& holding = *found->second;
  const RankPlace& place = placement.ranks[rank];
  books_->enter(holding, -1);
  Tally& tally = holding.is_first && books_->first ? *books_->first : holding.ranks;
  --tally[host_identity(placement.hosts[place.host])];
  add_load(holding.load, place.binding.cpus, -1);
  books_->enter(holding, 1);
  if (books_->freed) books_->freed();
}

void Ledger::set_reachable(const std::string& host, bool is_reachable) {
  if (is_reachable) {
    books_->unreachable.erase(host_identity(host));
  } else if (!is_this_host(host)) {
    books_->unreachable.insert(host_identity(host));
  }
}

const Allocation& Ledger::allocation() const { return books_->allocation; }

Account Ledger::account(bool with_others) const {
  Tally spawned = books_->spawned;
  if (with_others) {
    for (const auto& [host, ranks] : books_->elsewhere) spawned[host] += ranks;
  }
  Account account{.allocation = books_->allocation, .added = books_->added, .spawned = books_->portable(spawned)};
  for (Host& host : account.allocation.hosts) host.name = portable_name(host.name);
  if (books_->first) account.first = books_->portable(*books_->first);
  account.unreachable.emplace(books_->unreachable.begin(), books_->unreachable.end());
  return account;
}

void Ledger::learn(const Account& others) {
  if (books_->allocation.hosts.empty() && others.first) books_->allocation = others.allocation;
  if (others.first) books_->first = by_identity(*others.first);
  if (others.unreachable) {
    books_->unreachable.clear();
    for (const std::string& host : *others.unreachable) set_reachable(host, false);
  }
  books_->admit_hosts(others.added);
  books_->elsewhere = by_identity(others.spawned);
}

void Ledger::observe(std::function<void()> freed) { books_->freed = std::move(freed); }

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
