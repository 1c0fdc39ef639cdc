#pragma once

// What --json prints. The JSON library is slow to compile, so no other file includes it.

#include <span>

#include "cli/doctor.hpp"
#include "rte/inspect/survey.hpp"
#include "rte/names/name_record.hpp"

namespace libdpm::cli {

void print_json(const rte::Survey& survey);
void print_json(std::span<const rte::NameRecord> names);
void print_json(std::span<const Finding> findings);

}  // namespace libdpm::cli
