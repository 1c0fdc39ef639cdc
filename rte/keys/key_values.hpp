#pragma once

// What the longer entries of the table of keys do. Each throws Error(Failure::spawn) for a bad value.

#include "rte/base/error.hpp"
#include "rte/base/info.hpp"
#include "rte/base/text.hpp"
#include "rte/keys/key_table.hpp"

namespace libdpm::rte::key_values {

/// One of those words, in any letter case.
template <class Value>
Value choice(std::string_view text, std::initializer_list<std::pair<std::string_view, Value>> choices) {
  std::string known;
  for (const auto& [word, value] : choices) {
    if (lower_case(trim(text)) == word) return value;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", word);
  }
  fail(Failure::spawn, "{} is not one of {}", quote(text), known);
}

/// As Open MPI reads one: any number but 0 is true.
bool boolean(std::string_view text);

/// Starts from the caller's working folder.
std::string absolute_path(std::string_view text);

/// The contents of a `file`: key=value lines. Several `env` or `ompi_param` lines add up.
Info parse_key_file(std::string_view text);

void add_hosts(Draft& draft, const std::vector<Host>& hosts, std::string_view key);
void use_hosts(Draft& draft, const std::vector<Host>& hosts, std::string_view key);
std::vector<Host> hosts_in_file(std::string_view path);

void set_search_path(Draft& draft, std::string_view value);
void add_environment(Draft& draft, std::string_view value);
void add_mca_parameters(Draft& draft, std::string_view value);
void set_mpi(Draft& draft, std::string_view value);
void set_prefix(Draft& draft, std::string_view value);
void set_mapper(Draft& draft, std::string_view value);
void set_ppr(Draft& draft, std::string_view value);
void ship_files(Draft& draft, std::string_view value);
void set_input(Draft& draft, std::string_view value);
void set_output_folder(Draft& draft, std::string_view value);
void set_timeout(Draft& draft, std::string_view value);
void set_errhandler(Draft& draft, std::string_view value);
void set_protocol(Draft& draft, std::string_view value);

}  // namespace libdpm::rte::key_values
