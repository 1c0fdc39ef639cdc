// PMI-2's commands, as Slurm's libpmi2 and MPICH send them.

#include <fmt/ranges.h>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"
#include "rte/bootstrap/pmi_session.hpp"

namespace libdpm::rte {
namespace {

using Fields = PmiMessage::Fields;
using std::to_string;

void full_init(PmiSession& session, const PmiCall& call) {
  const JobModel& job = session.job;
  call.answer({{"pmi-version", "2"},
               {"pmi-subversion", "0"},
               {"rank", to_string(call.rank)},
               {"size", to_string(job.size())},
               {"appnum", to_string(job.appnums[call.rank])},
               {"spawner-jobid", job.spawner ? to_string(job.spawner->job) : ""},
               {"debugged", "FALSE"},
               {"pmiverbose", "FALSE"}});
}

void get_job_id(PmiSession& session, const PmiCall& call) { call.answer({{"jobid", to_string(session.job.id)}}); }

void get(PmiSession& session, const PmiCall& call) {
  const std::string* job = call.request.find("jobid");
  call.answer(found_or_not(session.get(job != nullptr ? *job : "", call.request.text("key"))));
}

void get_job_attribute(PmiSession& session, const PmiCall& call) {
  const std::string& key = call.request.text("key");
  const std::string universe_size = to_string(session.job.universe_size);
  call.answer(found_or_not(key == "universeSize" ? &universe_size : session.get("", key)));
}

void publish_name(PmiSession& session, const PmiCall& call) {
  call.answer_with([&] {
    session.control.publish(call.request.text("name"), call.request.text("port"), {});
    return Fields{};
  });
}

void unpublish_name(PmiSession& session, const PmiCall& call) {
  call.answer_with([&] {
    session.control.unpublish(call.request.text("name"));
    return Fields{};
  });
}

void lookup_name(PmiSession& session, const PmiCall& call) {
  call.answer_with([&] {
    const std::string port = session.lookup(call.request.text("name"));
    return Fields{{"found", "TRUE"}, {"value", port}, {"port", port}};  // clients differ on which they read
  });
}

/// Each program's fields follow its `subcmd`, and each value follows its key.
SpawnRequest read_spawn(const PmiMessage& message) {
  SpawnRequest request;
  std::string pending_key;
  for (const auto& [key, value] : message.fields) {
    if (key == "subcmd") request.programs.push_back({.command = value});
    if (key.starts_with("ppkey") || key.starts_with("infokey")) pending_key = value;
    if (key.starts_with("ppval")) request.values[pending_key] = value;
    if (request.programs.empty()) continue;
    ProgramRequest& program = request.programs.back();
    if (key == "maxprocs") program.max_processes = parse_integer<int>(value).value_or(-1);
    if (key.starts_with("argv")) program.arguments.push_back(value);
    if (key.starts_with("infoval")) program.info[pending_key] = value;
  }
  if (std::ssize(request.programs) != message.number("ncmds")) fail(Failure::other, "its spawn miscounts its programs");
  return request;
}

void spawn(PmiSession& session, const PmiCall& call) {
  const SpawnRequest request = read_spawn(call.request);
  call.answer_with([&] {
    const JobId id = session.control.spawn(call.rank, request);
    const JobModel* child = session.control.find_job(id);
    const std::vector<int> codes(child != nullptr ? child->size() : 0);
    return Fields{{"jobid", to_string(id)}, {"errcodes", fmt::to_string(fmt::join(codes, ","))}};
  });
}

/// Every job's key-value space is open to its manager's other jobs, so there is nothing to set up or copy.
void connect_job(PmiSession& session, const PmiCall& call) {
  const auto id = parse_integer<std::uint64_t>(call.request.text("jobid"), 16);
  if (!id || session.control.find_job(JobId{*id}) == nullptr) return call.refuse("no such job");
  call.answer({{"kvscopy", "FALSE"}});
}

void abort_job(PmiSession& session, const PmiCall& call) {
  const std::string* text = call.request.find("msg");
  session.control.aborted(call.rank, 1, text != nullptr ? *text : "");
}

constexpr PmiCommand commands[]{
    {"fullinit", "", full_init},
    {"job-getid", "", get_job_id},
    {"job-connect", "", connect_job},
    {"job-disconnect", "", [](PmiSession&, const PmiCall& call) { call.answer(); }},
    {"kvs-put", "", [](PmiSession& session, const PmiCall& call) { session.put(call); }},
    {"kvs-fence", "", [](PmiSession& session, const PmiCall& call) { session.enter_barrier(call); }},
    {"kvs-get", "", get},
    {"info-getjobattr", "", get_job_attribute},
    {"info-putnodeattr", "", [](PmiSession& session, const PmiCall& call) { session.put_node_attribute(call); }},
    {"info-getnodeattr", "", [](PmiSession& session, const PmiCall& call) { session.get_node_attribute(call); }},
    {"name-publish", "", publish_name},
    {"name-unpublish", "", unpublish_name},
    {"name-lookup", "", lookup_name},
    {"spawn", "", spawn},
    {"abort", "", abort_job},
    {"finalize", "", [](PmiSession& session, const PmiCall& call) { session.finalize(call); }},
};

}  // namespace

std::span<const PmiCommand> pmi2_commands() { return commands; }

}  // namespace libdpm::rte
