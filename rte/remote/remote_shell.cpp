#include "rte/remote/remote_shell.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/base/text_file.hpp"
#include "rte/installation/installation.hpp"

namespace libdpm::rte {
namespace {

constexpr const char* table_variable = "DPM_BIRTH_LOGINS";

}  // namespace

RemoteShell::RemoteShell(const std::vector<std::string>& real) : table_(fmt::format("{}\n", fmt::join(real, "\t"))) {}

std::string RemoteShell::route(const std::string& host, const Login& login) {
  if (login == Login{} && !is_ipv6_address(host)) return host;
  ++routes_;
  // To a launcher, a colon ends the host. A reserved IPv4 address stands in, as it is no host's and needs no look-up.
  std::string alias =
      is_ipv6_address(host) ? fmt::format("240.{}.{}.{}", routes_ >> 16, routes_ >> 8 & 255, routes_ & 255) : host;
  table_ += alias;
  if (!login.user.empty()) table_ += "\t-l\t" + login.user;
  if (login.port != 0) table_ += fmt::format("\t-p\t{}", login.port);
  table_ += fmt::format("\t{}\n", host);
  return alias;
}

std::string RemoteShell::install(const std::string& folder, Environment& environment) const {
  const std::string& table = environment[table_variable] = folder + "/logins";
  std::string program = fmt::format("{}/{}", folder, name);
  if (!(std::ofstream(table) << table_).flush() ||
      ::symlink((installation_folder() + "/bin/dpm").c_str(), program.c_str()) != 0) {
    fail_system(Failure::spawn, "write to " + quote(folder));
  }
  return program;
}

void run_remote_shell(std::span<const std::string> arguments) {
  const char* path = std::getenv(table_variable);
  if (path == nullptr) fail(Failure::other, "{} is missing: only a launcher runs dpm as ssh", table_variable);
  const std::string table = read_text_file(path);
  const std::vector<std::string_view> lines = split(table, '\n');
  std::vector<std::string> command;
  const auto add = [&](auto words) { command.insert(command.end(), words.begin(), words.end()); };
  add(split(lines.at(0), '\t'));

  // Open MPI leaves out a host's domain.
  const auto names_host = [](std::string_view alias, const std::string& word) {
    return alias == word || alias.starts_with(word + '.');
  };
  const auto route_for = [&](const std::string& word) {
    return std::find_if(lines.begin() + 1, lines.end(),
                        [&](std::string_view line) { return names_host(line.substr(0, line.find('\t')), word); });
  };
  // The remote command starts with a quote or has blanks, and the host is the word before it.
  const auto is_command = [](const std::string& word) { return word.find_first_of("\" ") != std::string::npos; };
  const auto remote_command = std::ranges::find_if(arguments, is_command);
  const auto host = std::find_if(arguments.begin(), remote_command, [&](const std::string& word) {
    return !word.empty() && route_for(word) != lines.end();
  });
  add(std::span(arguments.begin(), host));
  if (host != remote_command) add(split(route_for(*host)->substr(route_for(*host)->find('\t') + 1), '\t'));
  add(std::span(host == remote_command ? host : host + 1, arguments.end()));
  ::execvp(command.at(0).c_str(), StringArray(command).get());
  fail_system(Failure::other, "run " + quote(command.front()));
}

}  // namespace libdpm::rte
