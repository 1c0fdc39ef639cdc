#include "rte/keys/debugging.hpp"

#include <utility>

#include "rte/base/settings.hpp"
#include "rte/keys/command.hpp"
#include "rte/keys/key_values.hpp"

namespace libdpm::rte {
namespace {

void send_output_to_files(JobSpec& job) {
  const std::string folder = settings::output.text();
  if (folder.empty() || !job.streams.output_folder.empty()) return;
  try {
    Draft whole{job, job.programs.front()};
    key_values::set_output_folder(whole, folder);
  } catch (const Error& error) {
    fail(Failure::spawn, "{}: {}", settings::output.name, error.what());
  }
  // The children's own children write there too, whatever their working folder.
  for (ProgramSpec& program : job.programs) {
    program.environment.insert(program.environment.begin(),
                               fmt::format("{}={}", settings::output.name, job.streams.output_folder));
  }
}

}  // namespace

JobSpec describe_spawn(std::span<const ProgramRequest> programs) {
  JobSpec job = describe_job(programs);
  for (const ProgramSpec& program : job.programs) {
    wrapper_words(variable_for(program, settings::wrapper.name));
    is_debugged(variable_for(program, settings::debug_ranks.name), 0);
  }
  send_output_to_files(job);
  return job;
}

std::vector<std::string> wrapper_words(std::string_view command) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char open_quote = '\0';
  for (const char character : command) {
    if (open_quote == '\0' && std::string_view(" \t\r\n").find(character) != std::string_view::npos) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    if (character == open_quote) {
      open_quote = '\0';
    } else if (open_quote == '\0' && (character == '"' || character == '\'')) {
      open_quote = character;
    } else {
      words.back() += character;
    }
  }
  if (open_quote != '\0') fail(Failure::spawn, "{} has an open quote: {}", settings::wrapper.name, quote(command));
  return words;
}

bool is_debugged(std::string_view ranks, int rank) {
  if (trim(ranks).empty() || lower_case(trim(ranks)) == "all") return true;
  bool is_listed = false;
  for (const std::string_view range : split(ranks, ',')) {
    const std::size_t dash = range.find('-');
    const auto first = parse_integer<int>(trim(range.substr(0, dash)));
    const auto last = dash == std::string_view::npos ? first : parse_integer<int>(trim(range.substr(dash + 1)));
    if (!first || !last || *last < *first) {
      fail(Failure::spawn, "{} is {}, but must be all, or ranks such as 0,2-3", settings::debug_ranks.name,
           quote(ranks));
    }
    is_listed |= *first <= rank && rank <= *last;
  }
  return is_listed;
}

}  // namespace libdpm::rte
