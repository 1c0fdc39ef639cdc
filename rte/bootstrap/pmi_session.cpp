#include "rte/bootstrap/pmi_session.hpp"

#include <algorithm>

#include "rte/base/error.hpp"
#include "rte/base/text.hpp"

namespace libdpm::rte {
namespace {

void send_reply(const PmiCall& call, int code, PmiMessage::Fields fields) {
  fields.emplace(fields.begin(), "rc", std::to_string(code));
  if (const std::string* thread = call.request.find("thrid")) fields.emplace(fields.begin(), "thrid", *thread);
  call.wire->send(call.link, PmiMessage{call.request.version, call.reply_name, std::move(fields)}.to_wire());
}

}  // namespace

void PmiCall::answer(PmiMessage::Fields fields) const { send_reply(*this, 0, std::move(fields)); }

void PmiCall::refuse(std::string_view reason) const {
  std::string text(reason.substr(0, pmi_value_limit / 2));
  if (request.version == 1)
    std::replace_if(
        text.begin(), text.end(), [](char one) { return one <= ' '; }, '_');
  send_reply(*this, 1, {{request.version == 1 ? "msg" : "errmsg", text}});
}

void PmiCall::answer_with(const std::function<PmiMessage::Fields()>& service) const {
  try {
    answer(service());
  } catch (const Error& error) {
    refuse(error.what());
  }
}

PmiMessage::Fields found_or_not(const std::string* value) {
  if (value == nullptr) return {{"found", "FALSE"}};
  return {{"found", "TRUE"}, {"value", *value}};
}

PmiSession::PmiSession(ProtocolContext context) : job(context.job), control(context.control), finalized_(job.size()) {
  job.values["PMI_process_mapping"] = fmt::format("(vector,(0,1,{}))", job.size());
}

bool PmiSession::store(Info& space, const PmiCall& call) const {
  const std::string& key = call.request.text("key");
  const std::string& value = call.request.text("value");
  if (key.size() > pmi_key_limit || value.size() > pmi_value_limit) {
    call.refuse(fmt::format("the limits are {} bytes for a key and {} for a value", pmi_key_limit, pmi_value_limit));
    return false;
  }
  if (space.size() >= keys_per_rank_limit * job.size() && !space.contains(key)) {
    call.refuse(fmt::format("the limit is {} keys for each rank", keys_per_rank_limit));
    return false;
  }
  space[key] = value;
  call.answer();
  return true;
}

void PmiSession::put(const PmiCall& call) { store(job.values, call); }

const std::string* PmiSession::get(std::string_view job_name, std::string_view key) const {
  const auto id = parse_integer<std::uint64_t>(job_name, 16);
  const JobModel* owner = job_name.empty() || id == std::uint64_t(job.id) ? &job
                          : id                                            ? control.find_job(JobId{*id})
                                                                          : nullptr;
  if (owner == nullptr) return nullptr;
  const auto entry = owner->values.find(key);
  return entry == owner->values.end() ? nullptr : &entry->second;
}

std::string PmiSession::lookup(const std::string& service) const {
  const std::optional<std::string> port = control.lookup(service);
  if (!port) fail(Failure::name, "no such service");
  return *port;
}

void PmiSession::enter_barrier(const PmiCall& call) {
  if (!in_barrier_.emplace(call.rank, call).second) fail(Failure::other, "it entered one barrier twice");
  check_barrier_can_end();
  if (std::ssize(in_barrier_) < job.size()) return;
  for (const auto& [rank, waiting] : std::exchange(in_barrier_, {})) waiting.answer();
}

void PmiSession::finalize(const PmiCall& call) {
  finalized_[call.rank] = true;
  first_finalized_ = first_finalized_.value_or(call.rank);
  check_barrier_can_end();
  control.left(call.rank);
  call.answer();
}

void PmiSession::check_barrier_can_end() const {
  if (in_barrier_.empty() || !first_finalized_) return;
  fail(Failure::other, "rank {} waits in a barrier, but rank {} has finalized", in_barrier_.begin()->first,
       *first_finalized_);
}

void PmiSession::put_node_attribute(const PmiCall& call) {
  if (!store(node_attributes_, call)) return;
  while (const auto waiting = awaiting_attribute_.extract(call.request.text("key"))) {
    waiting.mapped().answer(found_or_not(&call.request.text("value")));
  }
}

void PmiSession::get_node_attribute(const PmiCall& call) {
  const std::string& key = call.request.text("key");
  const std::string* wait = call.request.find("wait");
  const auto entry = node_attributes_.find(key);
  if (entry != node_attributes_.end()) return call.answer(found_or_not(&entry->second));
  if (wait == nullptr || !parse_switch(*wait).value_or(false)) return call.answer(found_or_not(nullptr));
  if (awaiting_attribute_.size() >= keys_per_rank_limit * job.size()) return call.refuse("too many calls are waiting");
  awaiting_attribute_.emplace(key, call);
}

}  // namespace libdpm::rte
