#include "rte/hosts/hosts.hpp"

#include <cstdint>
#include <cstdlib>

#include "rte/allocation/mpiexec_line.hpp"
#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/hosts/batch_formats.hpp"

using namespace libdpm;

namespace {

using Hosts = std::vector<rte::Host>;

Hosts parse_relative_list(std::string_view text) {
  const Hosts listed = rte::parse_host_list("a,b,c");
  return rte::resolve_relative_hosts(rte::parse_host_list(text), listed, listed);
}

Hosts parse_slurm(std::string_view text) {
  const std::size_t half = std::min(text.find(' '), text.size());
  return rte::parse_slurm_hosts(text.substr(0, half), text.substr(half));
}

/// Its words would otherwise take the fuzzer long to reach.
Hosts parse_flux_fields(std::string_view text) {
  std::vector<std::string_view> fields = rte::split(text, ' ');
  fields.resize(3, "0");
  return rte::parse_flux_resources(fmt::format(
      R"({{"version":1,"execution":{{"nodelist":["{}"],"R_lite":[{{"rank":"{}","children":{{"core":"{}"}}}}]}}}})",
      fields[0], fields[1], fields[2]));
}

template <rte::MpiFamily mpi>
Hosts parse_command_line(std::string_view text) {
  const std::vector<std::string_view> words = rte::split(text, ' ');
  rte::MpiexecLine line;
  rte::parse_mpiexec_line(std::vector<std::string>(words.begin(), words.end()), mpi, line);
  return line.host_lists.empty() ? Hosts() : rte::parse_host_list(line.host_lists.front());
}

constexpr Hosts (*parsers[])(std::string_view){
    rte::parse_host_file,
    parse_relative_list,
    parse_slurm,
    rte::parse_node_file,
    rte::parse_lsf_hosts,
    rte::parse_pe_hostfile,
    rte::parse_flux_resources,
    parse_flux_fields,
    parse_command_line<rte::MpiFamily::openmpi>,
    parse_command_line<rte::MpiFamily::mpich>,
};

bool is_safe_for_ssh(const std::string& word) {
  return !word.starts_with('-') && word.find_first_of(" \t\n\r;'\"$`") == std::string::npos;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    if (text.empty()) return 0;
    for (const rte::Host& host : rte::merge_hosts(parsers[data[0] % std::size(parsers)](text.substr(1)))) {
      if (host.name.empty() || !is_safe_for_ssh(host.name) || !is_safe_for_ssh(host.login.user) || host.slots < 0)
        std::abort();
    }
  } catch (const Error&) {
  }
  return 0;
}
