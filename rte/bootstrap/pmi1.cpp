// PMI-1's commands, as Flux RFC 13 specifies them.

#include "rte/base/error.hpp"
#include "rte/bootstrap/pmi_session.hpp"

namespace libdpm::rte {
namespace {

using Fields = PmiMessage::Fields;
using std::to_string;

constexpr std::size_t programs_limit = 4096;

void init(PmiSession& session, const PmiCall& call) {
  const int version = call.request.number("pmi_version");
  if (version != 1 && version != 2) fail(Failure::other, "it asks for PMI version {}", version);
  session.control.joined(call.rank);
  // Version 1.2 would have MPICH expect commands that no other server has.
  call.answer({{"pmi_version", to_string(version)}, {"pmi_subversion", version == 1 ? "1" : "0"}});
}

void get_maxes(PmiSession&, const PmiCall& call) {
  call.answer(
      {{"kvsname_max", "256"}, {"keylen_max", to_string(pmi_key_limit)}, {"vallen_max", to_string(pmi_value_limit)}});
}

void get_appnum(PmiSession& session, const PmiCall& call) {
  call.answer({{"appnum", to_string(session.job.appnums[call.rank])}});
}

void get_universe_size(PmiSession& session, const PmiCall& call) {
  call.answer({{"size", to_string(session.job.universe_size)}});
}

void get_my_kvsname(PmiSession& session, const PmiCall& call) { call.answer({{"kvsname", to_string(session.job.id)}}); }

void get(PmiSession& session, const PmiCall& call) {
  const std::string* value = session.get(call.request.text("kvsname"), call.request.text("key"));
  if (value == nullptr) return call.refuse("no such key");
  call.answer({{"value", *value}});
}

void publish_name(PmiSession& session, const PmiCall& call) {
  call.answer_with([&] {
    session.control.publish(call.request.text("service"), call.request.text("port"), {});
    return Fields{};
  });
}

void unpublish_name(PmiSession& session, const PmiCall& call) {
  call.answer_with([&] {
    session.control.unpublish(call.request.text("service"));
    return Fields{};
  });
}

void lookup_name(PmiSession& session, const PmiCall& call) {
  call.answer_with([&] {
    const std::string port = session.lookup(call.request.text("service"));
    if (port.find_first_of(" \n") != std::string::npos) fail(Failure::name, "PMI-1 cannot carry that port name");
    return Fields{{"port", port}};
  });
}

/// Reads PREFIX_num pairs of PREFIX_key_N and PREFIX_val_N.
Info numbered_pairs(const PmiMessage& block, std::string_view prefix) {
  const std::string count_key = fmt::format("{}_num", prefix);
  const int count = block.find(count_key) != nullptr ? block.number(count_key) : 0;
  Info pairs;
  for (int index = 0; index < count; ++index) {
    pairs[block.text(fmt::format("{}_key_{}", prefix, index))] = block.text(fmt::format("{}_val_{}", prefix, index));
  }
  return pairs;
}

void spawn(PmiSession& session, const PmiCall& call) {
  const PmiMessage& block = call.request;
  ProgramRequest program{block.text("execname"), {}, block.number("nprocs"), numbered_pairs(block, "info")};
  for (const auto& [key, value] : block.fields) {
    if (key.starts_with("arg") && key != "argcnt") program.arguments.push_back(value);
  }
  SpawnRequest& request = session.partial_spawns[call.rank];
  if (request.programs.size() == programs_limit) fail(Failure::other, "it spawns over {} programs", programs_limit);
  request.programs.push_back(std::move(program));
  request.values.merge(numbered_pairs(block, "preput"));
  if (block.number("spawnssofar") < block.number("totspawns")) return;
  call.answer_with([&] {
    session.control.spawn(call.rank, session.partial_spawns.extract(call.rank).mapped());
    return Fields{};
  });
}

void abort_job(PmiSession& session, const PmiCall& call) {
  session.control.aborted(call.rank, call.request.find("exitcode") != nullptr ? call.request.number("exitcode") : 1,
                          "");
}

constexpr PmiCommand commands[]{
    {"init", "response_to_init", init},
    {"get_maxes", "maxes", get_maxes},
    {"get_appnum", "appnum", get_appnum},
    {"get_universe_size", "universe_size", get_universe_size},
    {"get_my_kvsname", "my_kvsname", get_my_kvsname},
    {"put", "put_result", [](PmiSession& session, const PmiCall& call) { session.put(call); }},
    {"get", "get_result", get},
    {"barrier_in", "barrier_out", [](PmiSession& session, const PmiCall& call) { session.enter_barrier(call); }},
    {"publish_name", "publish_result", publish_name},
    {"unpublish_name", "unpublish_result", unpublish_name},
    {"lookup_name", "lookup_result", lookup_name},
    {"spawn", "spawn_result", spawn},
    {"abort", "", abort_job},
    {"finalize", "finalize_ack", [](PmiSession& session, const PmiCall& call) { session.finalize(call); }},
};

}  // namespace

std::span<const PmiCommand> pmi1_commands() { return commands; }

}  // namespace libdpm::rte
