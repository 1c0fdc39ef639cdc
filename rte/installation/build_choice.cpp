#include "rte/installation/build_choice.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <filesystem>

#include "rte/base/descriptor.hpp"
#include "rte/base/error.hpp"
#include "rte/base/settings.hpp"
#include "rte/base/text.hpp"
#include "rte/installation/installation.hpp"
#include "rte/system/command_output.hpp"

namespace libdpm::rte {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

/// A command's program stands among its first words, and the rest may be thousands of files.
constexpr std::size_t most_words = 32;

/// This finds the extension module without loading it. mpi4py 4 may have one for each ABI.
constexpr const char* find_mpi4py =
    "import sys; sys.path[:] = filter(None, sys.path); import importlib.util as u; "
    "print(u.find_spec('mpi4py.MPI').origin)";

std::optional<uid_t> owner_of(const fs::path& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(status.st_uid) : std::nullopt;
}

fs::path tree_of(const fs::path& library) { return library.parent_path().parent_path(); }

bool is_sibling_build(const fs::path& folder) {
  const std::string name = folder.filename();
  if (!name.starts_with("openmpi") && !name.starts_with("mpich") && !name.starts_with("mpi-abi")) return false;
  const std::optional<uid_t> owner = owner_of(folder);
  return owner == 0U || owner == geteuid() || owner == owner_of(installation_folder());
}

bool is_python(const std::string& name) {
  const std::string_view stem = std::string_view(name).substr(0, name.find_first_of("0123456789"));
  return (stem == "python" || stem == "pypy") && name.find_first_of("-_") == std::string::npos &&
         !name.ends_with(".py");
}

/// As much as the kernel reads to decide how to run it.
std::string start_of(const fs::path& file) {
  std::string start(256, '\0');
  const Descriptor opened(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  start.resize(opened ? std::max<ssize_t>(::read(opened.get(), start.data(), start.size()), 0) : 0);
  return start;
}

/// Follows one command to the libraries that it would load.
class Inspection {
 public:
  explicit Inspection(const ProgramSpec& program) : folder_(program.folder), variables_(program.environment) {}

  std::optional<Build> of_command(const Words& words, bool may_be_script = true) {
    for (std::size_t index = 0; index < std::min(words.size(), most_words); ++index) {
      const std::string& word = words[index];
      const std::size_t sign = word.find_first_of("=/");
      if (word.starts_with('-')) continue;
      if (index > 0 && sign != std::string::npos && word[sign] == '=') {
        if (is_under_env_) variables_.push_back(word);
      } else if (const fs::path file = find(word); !file.empty()) {
        is_under_env_ = file.filename() == "env";
        if (auto build = of_file(file, may_be_script)) return build;
      }
    }
    return {};
  }

 private:
  fs::path find(const std::string& word) const {
    std::error_code ignored;
    if (word.find('/') != std::string::npos) return fs::is_regular_file(folder_ / word, ignored) ? folder_ / word : "";
    const char* inherited = std::getenv("PATH");
    std::string path = inherited != nullptr ? inherited : "";
    for (const std::string& assignment : variables_) {
      if (assignment.starts_with("PATH=")) path = assignment.substr(assignment.find('=') + 1);
    }
    path += ":.";
    for (const std::string_view place : split(path, ':')) {
      fs::path file = folder_ / place / word;
      if (fs::is_regular_file(file, ignored) && ::access(file.c_str(), X_OK) == 0) return file;
    }
    return {};
  }

  std::optional<Build> of_file(const fs::path& file, bool may_be_script) {
    const std::string start = start_of(file);
    const bool is_binary = start.starts_with("\177ELF");
    if (auto build = is_binary ? of_binary(file) : std::nullopt) return build;
    if (is_python(file.filename())) {
      const std::string module = output({file, "-c", find_mpi4py});
      return module.empty() ? std::nullopt : of_binary(trim(module));
    }
    if (!may_be_script || !start.starts_with("#!")) return {};
    const std::string line = start.substr(2, start.find('\n') - 2);
    Words interpreter;
    for (const std::string_view word : split(line, ' ')) {
      if (!trim(word).empty()) interpreter.emplace_back(trim(word));
    }
    return of_command(interpreter, false);
  }

  std::optional<Build> of_binary(const fs::path& file) const {
    std::error_code ignored;
    Dl_info linker{};
    if (::dladdr(reinterpret_cast<void*>(::getauxval(AT_BASE)), &linker) == 0) return {};
    // Its lines are like "\tlibmpi.so.40 => /lib/libmpi.so.40 (0x7f00)".
    const std::string listing = output({linker.dli_fname, "--list", fs::canonical(file, ignored)});
    Words mpi_libraries;
    std::optional<Build> linked;
    for (const std::string_view line : split(listing, '\n')) {
      const std::size_t arrow = line.find(" => ");
      const std::string_view rest = trim(arrow == std::string_view::npos ? line : line.substr(arrow + 4));
      const fs::path library = rest.substr(0, rest.rfind(" ("));
      if (library.filename().native().starts_with("libmpi")) mpi_libraries.push_back(library);
      if (trim(line).starts_with("libdpm.so")) linked = of_build(fs::canonical(library, ignored));
    }
    for (const std::string& build : builds_) {
      const BuildRecord record = record_of(build);
      const auto is_its_own = [&](const std::string& mpi) { return fs::equivalent(mpi, record.mpi_library, ignored); };
      if (std::ranges::any_of(mpi_libraries, is_its_own)) return Build{record.mpi, build};
    }
    for (const std::string& mpi : mpi_libraries) {
      if (auto build = of_foreign_mpi(mpi)) return build;
    }
    return linked;
  }

  std::optional<Build> of_build(const fs::path& library) const {
    const auto build = std::ranges::find(builds_, tree_of(library), tree_of);
    return build == builds_.end() ? std::nullopt : std::optional(Build{record_of(*build).mpi, *build});
  }

  /// Asks each build: see loader/fits.c. Of those that fit, the one that knows the most calls is best.
  std::optional<Build> of_foreign_mpi(const std::string& mpi) const {
    std::optional<Build> best;
    int best_version = 0;
    for (const std::string& build : builds_) {
      const std::string answer = output({tree_of(build) / "libexec/dpm/fits", mpi});
      for (const std::string_view line : split(answer, '\n')) {  // the MPI may print too
        const std::vector<std::string_view> words = split(line, ' ');
        if (words.size() < 4) continue;
        if (words[0] == "misfit" && !best) best = Build{.misfit = std::string(words[1].data(), line.end())};
        const int version = words[0] == "fits" ? parse_integer<int>(words[2]).value_or(0) : 0;
        if (version <= best_version) continue;
        best_version = version;
        best = Build{words[1] == "openmpi" ? MpiFamily::openmpi : MpiFamily::mpich, build,
                     foreign_prefix({words[3].data(), line.end()}, build)};
      }
    }
    return best;
  }

  /// With the program's own variables, such as LD_LIBRARY_PATH. Empty if it fails.
  std::string output(Words command) const {
    if (!variables_.empty()) {
      command.insert(command.begin(), variables_.begin(), variables_.end());
      command.insert(command.begin(), {"/usr/bin/env", "--"});
    }
    return output_of(command).value_or("");
  }

  const Words builds_ = installed_builds();
  fs::path folder_;
  /// NAME=value
  Words variables_;
  bool is_under_env_ = false;
};

}  // namespace

std::vector<std::string> installed_builds() {
  Words builds{library_for(built_for())};
  std::error_code ignored;
  const auto add = [&](const fs::path& library) {
    const fs::path tree = tree_of(fs::canonical(library, ignored));
    if (tree.empty() || std::ranges::find(builds, tree, tree_of) != builds.end()) return;
    if (fs::exists(tree / "libexec/dpm/native-mpi", ignored)) builds.push_back(tree / "lib/libdpm.so");
  };
  add(settings::other_library.text());
  std::vector<fs::path> siblings(fs::directory_iterator(fs::path(installation_folder()).parent_path(), ignored), {});
  std::ranges::sort(siblings);
  for (const fs::path& sibling : siblings) {
    if (is_sibling_build(sibling)) add(sibling / "lib/libdpm.so");
  }
  return builds;
}

std::optional<Build> build_for(const ProgramSpec& program) {
  Words command = program.arguments;
  if (!program.executable.empty()) command.at(0) = program.executable;
  return Inspection(program).of_command(command);
}

void use_fitting_builds(JobSpec& job, bool may_mix) {
  const ProgramSpec* first = nullptr;
  for (ProgramSpec& program : job.programs) {
    const std::optional<Build> build = build_for(program);
    // The loader stops a program that no build fits, and knows for certain.
    if (!build || build->library.empty()) continue;
    program.library = build->library;
    if (first == nullptr) {
      first = &program;
      job.mpi = build->mpi;
      job.library = build->library;
      if (job.mpi_prefix.empty()) job.mpi_prefix = build->mpi_prefix;
    } else if (program.library != first->library && !may_mix) {
      fail(Failure::spawn, "{} and {} use different MPIs, and only a resilient job can have both",
           quote(first->arguments.at(0)), quote(program.arguments.at(0)));
    }
  }
}

}  // namespace libdpm::rte
