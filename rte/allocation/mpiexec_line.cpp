#include "rte/allocation/mpiexec_line.hpp"

#include <algorithm>

namespace libdpm::rte {
namespace {

/// Options' names, without dashes, each with a blank on both sides.
struct Syntax {
  std::string_view host_file, host_list, program_file;
  /// All others that take values.
  std::string_view with_one_value, with_two_values;
};

/// mpirun(1) of Open MPI 4 and 5.
constexpr Syntax open_mpi{
    " hostfile machinefile ", " H host ", " app ",
    " c n np N x am cf rf wd wdir path prefix tune default-hostfile add-host add-hostfile map-by rank-by bind-to mapby"
    " rankby bindto ppr npernode npersocket cpu-set cpu-list cpus-per-proc cpus-per-rank slot-list rankfile cartofile"
    " output output-filename output-directory display stdin xml-file xterm timeout spawn-timeout preload-files debugger"
    " hnp dvm-uri max-vm-size max-restarts ompi-server personality report-events report-pid report-uri launch-agent"
    " exec-agent runtime-options rtos with-ft initial-errhandler memory-alloc-kinds pset tmpdir stream-buffering"
    " forward-signals ",
    " mca gmca omca gomca prtemca pmixmca gpmixmca "};

/// Hydra's `mpiexec -help`.
constexpr Syntax hydra{
    " f hostfile machinefile machine ", " hosts host hostlist ", " configfile ",
    " n np ppn grr perhost genvlist envlist wdir launcher launcher-exec bootstrap bootstrap-exec rmk topolib bind-to"
    " binding map-by mapping membind demux iface prepend-pattern outfile-pattern errfile-pattern outfile errfile"
    " nameserver order-nodes localhost usize gpus-per-proc g gpu-subdevs-per-proc initial-errhandler memory-alloc-kinds"
    " timeout ranks-per-proc ",
    " genv env "};

/// Open MPI puts such options in its ranks' environment by itself.
constexpr std::pair<std::string_view, const char*> hydra_variables[]{
    {" launcher bootstrap ", "HYDRA_LAUNCHER"},
    {" launcher-exec bootstrap-exec ", "HYDRA_LAUNCHER_EXEC"},
    {" iface ", "HYDRA_IFACE"},
};

/// Takes an option and its values off the front.
void take_option(std::span<const std::string>& words, MpiFamily mpi, MpiexecLine& line) {
  const Syntax& syntax = mpi == MpiFamily::openmpi ? open_mpi : hydra;
  const std::string& word = words.front();
  const std::size_t start = word.starts_with("--") ? 2 : 1;
  const std::size_t equals = word.find('=');
  const std::string name = ' ' + word.substr(start, equals - start) + ' ';
  const auto is_in = [&](std::string_view names) { return names.find(name) != std::string_view::npos; };
  std::vector<std::string>* list = is_in(syntax.host_file)      ? &line.host_files
                                   : is_in(syntax.host_list)    ? &line.host_lists
                                   : is_in(syntax.program_file) ? &line.program_files
                                                                : nullptr;
  const std::size_t wanted = is_in(syntax.with_two_values) ? 2 : list != nullptr || is_in(syntax.with_one_value);
  std::vector<std::string> values;
  if (equals != std::string::npos) values.push_back(word.substr(equals + 1));
  for (words = words.subspan(1); values.size() < wanted && !words.empty(); words = words.subspan(1)) {
    values.push_back(words.front());
    // Hydra also takes "-env NAME=value".
    if (mpi == MpiFamily::mpich && wanted == 2 && values[0].find('=') != std::string::npos) values.emplace_back();
  }
  if (values.empty()) return;
  line.has_working_folder |= is_in(" wdir wd ");
  if (list != nullptr && std::ranges::count(*list, values[0]) == 0) list->push_back(values[0]);
  for (const auto& [names, variable] : hydra_variables) {
    if (mpi == MpiFamily::mpich && is_in(names)) line.variables[variable] = values[0];
  }
}

}  // namespace

void parse_mpiexec_line(std::span<const std::string> words, MpiFamily mpi, MpiexecLine& line) {
  while (!words.empty()) {
    while (!words.empty() && words.front().starts_with('-') && words.front() != "--") take_option(words, mpi, line);
    const auto colon = std::ranges::find(words, ":");
    words = {colon == words.end() ? colon : colon + 1, words.end()};
  }
}

}  // namespace libdpm::rte
