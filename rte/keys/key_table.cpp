#include "rte/keys/key_table.hpp"

#include <algorithm>

#include "rte/keys/key_values.hpp"
#include "rte/keys/spawn_keys.hpp"

namespace libdpm::rte {
namespace {

using namespace key_values;
using enum SpawnKey::Scope;
using Value = std::string_view;

// A key comes after those that it builds on.
// clang-format off
constexpr auto table = std::to_array<SpawnKey>({
  {"file", {}, program, "", "path",
   "A file of further keys, as `key=value` lines. Several `env` or `ompi_param` lines add up. A `#` after a blank "
   "starts a comment, unless the value is in quotes.",
   [](Draft&, Value) {}},  // read before any key is applied
  {"wdir", {"PMIX_WDIR", "pmix.wdir"}, program, "", "folder",
   "The working folder. Unset, it is the root's.",
   [](Draft& draft, Value value) { draft.program.folder = absolute_path(value); }},
  {"path", {}, program, "", "folder:folder",
   "Where to look for the command, before `wdir`, the root's working folder and `PATH`.",
   set_search_path},
  {"env", {"PMIX_ENVAR"}, program, "", "NAME=value, one to a line",
   "Variables to set, on top of the root's environment.",
   add_environment},
  {"ompi_param", {}, program, "", "name=value, one to a line",
   "Open MPI parameters to set, as `OMPI_MCA_name` variables.",
   add_mca_parameters},
  {"soft", {}, program, "", "a,a:b,a:b:step",
   "The numbers of processes that will do. The largest that fits, up to `maxprocs`, is started.",
   [](Draft& draft, Value value) { draft.program.soft = parse_soft(value); }},
  {"hostfile", {"PMIX_HOSTFILE", "pmix.hostfile"}, program, "", "path",
   "A file of the hosts to run on, in Open MPI's form or Hydra's.",
   [](Draft& draft, Value value) { use_hosts(draft, hosts_in_file(value), "hostfile"); }},
  {"add-hostfile", {"PMIX_ADD_HOSTFILE", "pmix.addhostfile"}, program, "", "path",
   "As `hostfile`, and later spawns that name no host may use these hosts too.",
   [](Draft& draft, Value value) { add_hosts(draft, hosts_in_file(value), "add-hostfile"); }},
  {"add-host", {"PMIX_ADD_HOST", "pmix.addhost"}, program, "", "name,name:slots",
   "As `host`, and later spawns that name no host may use these hosts too.",
   [](Draft& draft, Value value) { add_hosts(draft, parse_host_list(value), "add-host"); }},
  {"host", {"PMIX_HOST", "pmix.host"}, program, "hosts", "name,name:slots",
   "The hosts to run on. Beside `hostfile`, it picks from that file's hosts.",
   [](Draft& draft, Value value) { use_hosts(draft, parse_host_list(value), "host"); }},
  {"hosts", {}, program, "hosts", "name,name:slots",
   "MPICH's name for a list of hosts. It means what `host` means.",
   [](Draft& draft, Value value) { use_hosts(draft, parse_host_list(value), "hosts"); }},
  {"arch", {}, program, "", "machine type",
   "What `uname -m` must print on the program's hosts. `amd64`, `arm64` and triplets do too.",
   [](Draft& draft, Value value) { draft.program.architecture = trim(value); }},
  {"ompi_preload_binary", {"PMIX_PRELOAD_BIN", "pmix.preloadbin"}, program, "", "boolean",
   "Copies the executable to other hosts, where it is removed after the job.",
   [](Draft& draft, Value value) { draft.program.ships_executable = boolean(value); }},
  {"ompi_preload_files", {"PMIX_PRELOAD_FILES", "pmix.preloadfiles"}, program, "", "path,path",
   "Copies files into the working folder on each host, where they stay.",
   ship_files},

  {"map_by", {"PMIX_MAPBY", "pmix.mapby"}, job, "mapping", "level[:modifier]",
   "Ranks go round the objects of that level. Also `seq` and `ppr:N:level`. Modifiers: `PE=N` cores for each rank, "
   "`OVERSUBSCRIBE`, `NOOVERSUBSCRIBE`, `NOLOCAL`, `DISPLAY`.",
   [](Draft& draft, Value value) { parse_map_by(value, draft.job.layout); }},
  {"ppr", {"PMIX_PPR", "pmix.ppr"}, job, "mapping", "N:level",
   "At most N ranks on each object of that level.",
   set_ppr},
  {"npernode", {}, job, "mapping", "N",
   "At most N ranks on each host.",
   [](Draft& draft, Value value) { set_ppr(draft, fmt::format("{}:node", value)); }},
  {"pernode", {}, job, "mapping", "boolean",
   "At most one rank on each host.",
   [](Draft& draft, Value value) { if (boolean(value)) set_ppr(draft, "1:node"); }},
  {"mapper", {"PMIX_MAPPER", "pmix.mapper"}, job, "", "round_robin, seq or ppr",
   "`seq` puts one rank on each entry of the host list, in order. The others must agree with the keys above.",
   set_mapper},
  {"rank_by", {"PMIX_RANKBY", "pmix.rankby"}, job, "", "level",
   "Consecutive ranks go round the objects of that level. `slot` numbers one host after another.",
   [](Draft& draft, Value value) { parse_rank_by(value, draft.job.layout); }},
  {"bind_to", {"PMIX_BINDTO", "pmix.bindto"}, job, "", "level[:overload-allowed] or none",
   "Binds each rank to an object of that level. Unset, ranks are bound to the hardware that they are mapped by, if any.",
   [](Draft& draft, Value value) { parse_bind_to(value, draft.job.layout); }},
  {"display_map", {"PMIX_DISPLAY_MAP", "pmix.dispmap"}, job, "", "boolean",
   "Prints each rank's host and binding on standard error.",
   [](Draft& draft, Value value) { draft.job.layout.display |= boolean(value); }},
  {"personality", {"PMIX_PERSONALITY", "pmix.pers"}, job, "", "openmpi (or ompi) or mpich",
   "The MPI that the programs were built for. Unset, it is the parent's.",
   set_mpi},
  {"ompi_prefix", {"PMIX_PREFIX", "pmix.prefix"}, job, "", "folder",
   "Where the programs' MPI is installed. Its `bin` and `lib` go first in `PATH` and `LD_LIBRARY_PATH`, and its "
   "`mpiexec` reaches other hosts.",
   set_prefix},
  {"ompi_non_mpi", {}, job, "", "boolean",
   "The programs never call `MPI_Init`. The spawn returns `MPI_COMM_NULL` once they have started.",
   [](Draft& draft, Value value) { draft.job.non_mpi = boolean(value); }},
  {"ompi_stdin_target", {"PMIX_STDIN_TGT", "pmix.stdin"}, job, "", "all, none or rank,rank",
   "The ranks that get the root's standard input. Unset, none does.",
   set_input},
  {"mpi_initial_errhandler", {}, job, "", "mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return",
   "The error handler of the children's predefined communicators.",
   set_errhandler},
  {"timeout", {"PMIX_TIMEOUT", "pmix.timeout"}, job, "", "seconds",
   "How long the spawn may take. Unset, `DPM_TIMEOUT` says.",
   set_timeout},
  {"dpm_protocol", {}, job, "", "pmix, pmi1, pmi2, mvapich or gmpi",
   "How the children's `MPI_Init` is served. With the last two, the spawn returns `MPI_COMM_NULL`.",
   set_protocol},
  {"dpm_output", {"PMIX_OUTPUT_TO_DIRECTORY", "pmix.outdir"}, job, "", "folder",
   "Rank R of job J writes `J.R.out` and `J.R.err` in that folder, which is made if need be.",
   set_output_folder},
  {"dpm_tag_output", {"PMIX_TAG_OUTPUT", "pmix.tagout"}, job, "", "boolean",
   "Each line of output starts with its rank, as in `[3] `.",
   [](Draft& draft, Value value) { draft.job.streams.tagged = boolean(value); }},
  {"dpm_detach", {}, job, "", "boolean",
   "The job runs on if its parent is killed or aborts, even while they are connected.",
   [](Draft& draft, Value value) { draft.job.detached = boolean(value); }},
  {"dpm_resilient", {}, job, "", "boolean",
   "Any of the job's ranks may die or leave alone, as under `dpm run --resilient`. Unset, it is as the root's job.",
   [](Draft& draft, Value value) { draft.job.resilient = boolean(value); }},
  {"dpm_standby", {}, job, "", "boolean",
   "Keeps the next such job started and parked, for a faster spawn. Unset, `DPM_STANDBY` says.",
   [](Draft& draft, Value value) { draft.job.standby = boolean(value); }},
});
// clang-format on

std::string manual_for(SpawnKey::Scope scope) {
  std::string text = "| Key | Other spellings | Value | Meaning |\n| --- | --- | --- | --- |\n";
  for (const SpawnKey& key : table) {
    if (key.scope != scope) continue;
    std::string aliases;
    for (const std::string_view alias : key.aliases) {
      if (!alias.empty()) aliases += fmt::format("{}`{}`", aliases.empty() ? "" : ", ", alias);
    }
    text += fmt::format("| `{}` | {} | {} | {} |\n", key.name, aliases, key.form, key.meaning);
  }
  return text;
}

}  // namespace

std::span<const SpawnKey> spawn_keys() { return table; }

const SpawnKey* find_spawn_key(std::string_view spelling) {
  const auto* found = std::ranges::find_if(table, [&](const SpawnKey& key) {
    return key.name == spelling || std::ranges::count(key.aliases, spelling) > 0;
  });
  return found == table.end() || spelling.empty() ? nullptr : found;
}

std::string spawn_keys_manual() {
  return fmt::format("## Keys for one program\n\n{}\n## Keys for the whole job\n\n{}", manual_for(program),
                     manual_for(job));
}

}  // namespace libdpm::rte
