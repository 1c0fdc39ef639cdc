// The command line of the dpm program. CLI11 is slow to compile, so no other file includes it.

#include <CLI/CLI.hpp>

#include <cstring>

#include "cli/commands.hpp"
#include "cli/display.hpp"
#include "cli/run_options.hpp"
#include "rte/base/error.hpp"
#include "rte/installation/installation.hpp"
#include "rte/remote/agent.hpp"
#include "rte/remote/remote_shell.hpp"
#include "rte/remote/shim.hpp"

namespace libdpm::cli {
namespace {

using Words = std::vector<std::string>;

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", fmt::format("dpm {} for {}", DPM_VERSION, rte::build_name()));
    app_.footer("Each command has its own --help.");
    app_.failure_message([](const CLI::App*, const CLI::Error& problem) {
      return fmt::format("dpm: {}\nRun with --help for more information.\n", as_prose(problem.what()));
    });
    add_run();
    add_exec();
    add_which();
    add_ps();
    add_kill();
    add_names();
    add_doctor();
  }

  int execute(const Words& words) {
    try {
      if (!words.empty() && words.front() == "run") return execute_run(std::span(words).subspan(1));
      parse(words);
    } catch (const CLI::ParseError& problem) {
      return app_.exit(problem) == 0 ? 0 : usage_error;
    }
    return action_();
  }

 private:
  void parse(const Words& words) { app_.parse(Words(words.rbegin(), words.rend())); }

  CLI::App& add(const char* name, const char* purpose, std::string_view example, const std::function<int()>& action) {
    CLI::App* command = app_.add_subcommand(name, purpose)->footer(fmt::format("Example:\n  {}", example));
    return *command->callback([this, action] { action_ = action; });
  }

  void add_run() {
    CLI::App& command = add("run", "Starts a job with libdpm loaded, as mpiexec does",
                            "dpm run -n 1 ./manager input.dat : -n 4 -wdir /scratch ./worker", nullptr);
    command.add_option("PROGRAM",
                       "A program and its arguments. After a \":\" come another's options, and that program");
    for (const RunOption& option : run_options()) {
      const auto apply = [this, &option](const Words& values) { option.apply_to(programs_.back(), values); };
      const int count = option.value_count();
      if (count == 0) {
        command.add_flag_callback(
            option.names, [apply] { apply({}); }, option.meaning);
        continue;
      }
      const auto apply_each = [apply, count](const Words& all) {
        for (auto values = all.begin(); all.end() - values >= count; values += count) apply({values, values + count});
        return all.size() % count == 0;
      };
      command.add_option(option.names, apply_each, option.meaning)
          ->type_name(std::string(option.values))
          ->type_size(count)
          ->take_all();
    }
  }

  int execute_run(std::span<const std::string> words) {
    bool oversubscribe = false;
    for (Segment& segment : split_segments(words)) {
      rte::ProgramRequest& program = programs_.emplace_back();
      segment.options.insert(segment.options.begin(), "run");
      parse(segment.options);
      if (segment.command.empty()) throw CLI::RequiredError("PROGRAM");
      program.command = segment.command.front();
      program.arguments.assign(segment.command.begin() + 1, segment.command.end());
      oversubscribe |= program.info.contains(oversubscribe_key);
    }
    share_global_options(programs_);
    return run(programs_, oversubscribe);
  }

  void add_exec() {
    CLI::App& command = add("exec", "Runs a program with libdpm loaded, for use under another launcher",
                            "srun -n 4 dpm exec ./solver input.dat", [this] { return exec(operands_); });
    command.positionals_at_end()->add_option("PROGRAM", operands_, "A program and its arguments")->required();
  }

  void add_which() {
    CLI::App& command = add("which", "Prints the libdpm.so that fits a program, or a library that links an MPI",
                            "dpm which ./solver", [this] { return which(operands_); });
    command.positionals_at_end()->add_option("PROGRAM", operands_, "A program and its arguments")->required();
  }

  CLI::Option* add_json_flag(CLI::App& command) {
    return command.add_flag_callback(
        "--json", [this] { format_ = Format::json; }, "Prints JSON in place of a table");
  }

  void add_ps() {
    add_json_flag(add("ps", "Shows your jobs on this host, their ports, and the calls that they wait in", "dpm ps",
                      [this] { return show_jobs(format_); }));
  }

  void add_kill() {
    CLI::App& command = add("kill", "Ends jobs, and their descendants that are still connected", "dpm kill 3fa9",
                            [this] { return kill_jobs(operands_, signal_); });
    command.add_option("JOB", operands_, "A job's id as dpm ps shows it, or the start of that")->required();
    command.add_option("-s,--signal", signal_, "Only sends each rank this signal, such as USR1 or 10")
        ->type_name("SIGNAL");
  }

  void add_names() {
    CLI::App& command = add("names", "Lists the published service names, or removes some", "dpm names --remove ocean",
                            [this] { return operands_.empty() ? show_names(format_) : remove_names(operands_); });
    CLI::Option* remove = command.add_option("--remove", operands_, "Removes a name from every scope. May be repeated");
    // Without the extra arguments, CLI11 takes "[a,b]" for one name and not for a list.
    remove->type_name("SERVICE")->allow_extra_args(false)->excludes(add_json_flag(command));
  }

  void add_doctor() {
    add_json_flag(add("doctor", "Checks the installation, tries a spawn, and says how to mend what it finds",
                      "dpm doctor", [this] { return doctor(format_); }));
  }

  CLI::App app_{"Starts MPI jobs with libdpm, and shows and ends them.", "dpm"};
  std::function<int()> action_;
  std::vector<rte::ProgramRequest> programs_;
  Words operands_;
  std::string signal_;
  Format format_ = Format::text;
};

}  // namespace
}  // namespace libdpm::cli

int main(int argc, char** argv) {
  using namespace libdpm;
  try {
    // libdpm runs these, not users, and a spawn is waiting: building the command line would take 3 ms.
    if (argc == 3 && argv[1] == std::string_view("manage")) return cli::manage(argv[2]);
    if (argc == 2 && argv[1] == std::string_view("shim")) return rte::run_shim();
    if (argc == 2 && argv[1] == std::string_view("agent")) return rte::run_agent();
    if (argc > 1 && basename(argv[0]) == rte::RemoteShell::name)
      rte::run_remote_shell(cli::Words(argv + 1, argv + argc));
    return cli::CommandLine().execute({argv + 1, argv + argc});
  } catch (const Error& error) {
    fmt::print(stderr, "dpm: {}\n", error.what());
    return error.failure() == Failure::argument ? cli::usage_error : 1;
  }
}
