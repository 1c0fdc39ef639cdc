#pragma once

// Lists of hosts, as users and batch systems write them. The parsers throw Error(Failure::spawn).

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace libdpm::rte {

/// The most hosts in one list. The largest machines have 160,000.
inline constexpr std::size_t host_limit = 1 << 18;

/// The most slots of one host.
inline constexpr int slot_limit = 1 << 20;

/// How ssh gets onto a host. Empty or zero: as ssh's own settings say.
struct Login {
  std::string user;
  int port = 0;

  bool operator==(const Login&) const = default;
  void serialize(auto& archive) { archive(user, port); }
};

struct Host {
  /// A name, an IP address, or a place in the allocation: "+n3" is its fourth host, and "+e" those that are empty.
  std::string name;
  /// How many ranks it takes before the next host's turn. For "+e", how many hosts.
  int slots = 1;
  /// The slots were stated, so they are a limit.
  bool limited = false;
  /// A limit that holds even for a job that may oversubscribe.
  std::optional<int> max_slots;
  Login login;

  bool is_relative() const { return name.starts_with('+'); }

  bool operator==(const Host&) const = default;
  void serialize(auto& archive) { archive(name, slots, limited, max_slots, login); }
};

/// A host's name or IP address, which cannot pass for an option or for syntax.
std::string parse_host_name(std::string_view name);

int parse_slots(std::string_view text);

/// Throws if the list has host_limit entries already.
void add_host(std::vector<Host>& hosts, Host host);

/// The words of a line, up to a "#".
std::vector<std::string_view> words_in(std::string_view line);

/// "a,me@b:4,[fd00::1]:2,+n1". A host that is named twice appears twice.
std::vector<Host> parse_host_list(std::string_view text);

/// Open MPI's form ("a slots=2 max_slots=4") and Hydra's ("a:2"), a host to a line. There may be none.
/// An error names the line.
std::vector<Host> parse_host_file(std::string_view text);

/// What `parse` makes of a file's text. An error names the file.
std::vector<Host> read_hosts(const std::string& path, std::vector<Host> (*parse)(std::string_view) = parse_host_file);

/// Replaces each "+nN" by that host of `listed`, and each "+e" by those of `empty` that no other entry names.
std::vector<Host> resolve_relative_hosts(const std::vector<Host>& entries, const std::vector<Host>& listed,
                                         const std::vector<Host>& empty);

/// Joins the entries of each host into its first, adding up their slots.
std::vector<Host> merge_hosts(const std::vector<Host>& entries);

/// This host's name, as the system gives it.
std::string this_host_name();

/// Whether a name means this host: localhost, its own name with or without the domain, or one of its addresses.
/// It asks no name server.
bool is_this_host(std::string_view name);

/// Equal for two spellings of one host, as far as that can be told without a name server.
std::string host_identity(std::string_view name);

/// A name that means the same host on all others: this host's own in place of "localhost".
std::string portable_name(std::string_view name);

bool is_ipv6_address(std::string_view name);

/// This host's machine type, as `uname -m` prints it.
std::string this_architecture();

/// Whether this host is of that machine type. Debian's names ("amd64") and triplets ("x86_64-linux-gnu") do too.
bool has_architecture(std::string_view wanted);

}  // namespace libdpm::rte
