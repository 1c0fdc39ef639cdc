#pragma once

// Lists of hosts, as users and batch systems write them. The parsers throw Error(Failure::spawn).

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace libdpm::rte {

/// The most hosts in one list. The largest machines have 160,000.
inline constexpr std::size_t host_limit = 1 << 18;

struct Host {
  std::string name;
  /// How many ranks it takes before the next host's turn.
  int slots = 1;
  /// The slots were stated, so they are a limit.
  bool limited = false;
  /// A limit that holds even for a job that may oversubscribe.
  std::optional<int> max_slots;

  bool operator==(const Host&) const = default;
  void serialize(auto& archive) { archive(name, slots, limited, max_slots); }
};

/// The hosts that a tree of jobs may use unless a spawn names others.
struct Allocation {
  /// Empty if nobody has granted any: then jobs run on this host, without a limit.
  std::vector<Host> hosts;
  /// For each host, the slots that the requester's own job fills.
  std::vector<int> taken;
  /// Slurm has granted it, so srun reaches its hosts.
  bool from_slurm = false;

  bool operator==(const Allocation&) const = default;
  void serialize(auto& archive) { archive(hosts, taken, from_slurm); }
};

/// "a,b:4,c". A host that is named twice appears twice.
std::vector<Host> parse_host_list(std::string_view text);

/// Open MPI's form ("a slots=2 max_slots=4") and Hydra's ("a:2"), a host to a line. An error names the line.
std::vector<Host> parse_host_file(std::string_view text);

/// Slurm's short forms: hosts such as "n[01-03,7],gpu", and their counts such as "4(x3),2".
std::vector<Host> parse_slurm_hosts(std::string_view names, std::string_view counts);

/// Joins the entries of each host into its first, adding up their slots.
std::vector<Host> merge_hosts(const std::vector<Host>& entries);

/// This host's name, as the system gives it.
std::string this_host_name();

/// Whether a name means this host: localhost, its own name with or without the domain, or one of its addresses.
/// It asks no name server.
bool is_this_host(std::string_view name);

/// Equal for two spellings of one host, as far as that can be told without a name server.
std::string host_identity(std::string_view name);

/// This host's machine type, as `uname -m` prints it.
std::string this_architecture();

/// Whether this host is of that machine type. Debian's names ("amd64") and triplets ("x86_64-linux-gnu") do too.
bool has_architecture(std::string_view wanted);

}  // namespace libdpm::rte
