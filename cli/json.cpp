#include "cli/json.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "rte/job/job_status.hpp"

namespace libdpm::cli {
namespace {

using Json = nlohmann::ordered_json;

/// All in ASCII, so that no terminal finds a control code in it. Broken UTF-8 becomes U+FFFD.
void print(const Json& list) { fmt::print("{}\n", list.dump(2, ' ', true, Json::error_handler_t::replace)); }

Json describe(int number, const rte::SeenRank& rank) {
  Json calls = Json::array();
  for (const rte::WaitingCall& call : rank.report.calls)
    calls.push_back({{"call", call.name}, {"seconds", call.seconds}});
  Json ports = Json::array();
  for (const rte::PortReport& port : rank.report.ports)
    ports.push_back({{"name", port.name}, {"accepts", port.accepts}, {"connects", port.connects}});
  return {{"rank", number},
          {"host", rank.host},
          {"pid", rank.pid},
          {"command", rank.command},
          {"state", rte::state_of(rank)},
          {"end", rank.wait_status ? Json(rte::describe_wait_status(*rank.wait_status)) : Json()},
          {"waiting_in", calls},
          {"ports", ports}};
}

}  // namespace

void print_json(const rte::Survey& survey) {
  Json jobs = Json::array();
  for (const auto& [id, job] : survey.jobs) {
    Json ranks = Json::array();
    for (const auto& [number, rank] : job.ranks) ranks.push_back(describe(number, rank));
    jobs.push_back(
        {{"job", to_string(id)},
         {"size", job.size},
         {"parent", job.parent ? Json{{"job", to_string(job.parent->job)}, {"rank", job.parent->rank}} : Json()},
         {"managed", job.tree.has_value()},
         {"parked", job.is_parked},
         {"ranks", ranks}});
  }
  print(jobs);
}

void print_json(std::span<const rte::NameRecord> names) {
  Json list = Json::array();
  for (const rte::NameRecord& name : names) {
    list.push_back({{"service", name.service},
                    {"scope", rte::to_string(name.scope)},
                    {"persistence", rte::to_string(name.persistence)},
                    {"job", to_string(name.job)},
                    {"host", name.host},
                    {"pid", name.pid}});
  }
  print(list);
}

void print_json(std::span<const Finding> findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"check", finding.check},
                    {"verdict", to_string(finding.verdict)},
                    {"detail", finding.detail},
                    {"remedy", finding.remedy.empty() ? Json() : Json(finding.remedy)}});
  }
  print(list);
}

}  // namespace libdpm::cli
