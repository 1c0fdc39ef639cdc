#include "dpm/exchange.hpp"

#include "dpm/port_name.hpp"
#include "support/errors.hpp"

using namespace libdpm;
using namespace libdpm::dpm;
using Outcome = Answer::Outcome;

namespace {

ProcessName root_of(int job) { return {JobId(job), 0}; }

struct OnePort {
  OnePort() { exchange.open(port); }

  Exchange::Replies offer(int job, Role role, bool is_confirmed = true) {
    return exchange.offer(root_of(job), {7, port, role, {JobId(job)}, {{Run{JobId(job), 0, 2}}}, is_confirmed});
  }

  const rte::Secret port = rte::Secret::generate();
  Exchange exchange;
};

const comm::BusinessCard sample{
    {JobId{0xabcdef}, 12}, {rte::HostId{5}, 6, 40000, {"10.0.0.1", "fd00::1"}}, rte::Secret::generate()};

}  // namespace

TEST_CASE_FIXTURE(OnePort, "clients are paired in order of arrival, and both sides get the accept's context") {
  CHECK(offer(2, Role::connect).empty());
  CHECK(offer(3, Role::connect).empty());
  for (const int client : {2, 3}) {
    const Exchange::Replies replies = offer(1, Role::accept);
    REQUIRE(replies.size() == 2);
    CHECK(replies[0].to == root_of(client));
    CHECK(replies[0].answer.meeting.others.runs[0].job == JobId{1});
    CHECK(replies[1].answer.meeting.others.runs[0].job == JobId(client));
    for (const auto& reply : replies) CHECK(reply.answer.meeting.context.job == JobId{1});
  }
}

TEST_CASE_FIXTURE(OnePort, "a client that withdrew or died is never paired") {
  offer(2, Role::connect);
  offer(3, Role::connect);
  CHECK(exchange.withdraw(root_of(2), {7}).at(0).answer.outcome == Outcome::withdrawn);
  exchange.forget(JobId{3});
  CHECK(offer(1, Role::accept).empty());
  CHECK(offer(5, Role::connect).size() == 2);
  CHECK(exchange.withdraw(root_of(5), {7, true}).empty());
}

TEST_CASE_FIXTURE(OnePort, "an offer that is read late is paired only once its sender has confirmed it") {
  offer(1, Role::accept);
  const Exchange::Replies question = offer(2, Role::connect, false);
  REQUIRE(question.size() == 1);
  CHECK(question[0].answer.outcome == Outcome::asks_confirmation);
  CHECK(offer(3, Role::connect, false).empty());
  CHECK(exchange.withdraw(root_of(2), {7}).empty());
  const Exchange::Replies replies = exchange.withdraw(root_of(2), {7, true});
  REQUIRE(replies.size() == 2);
  CHECK((replies[0].to == root_of(2) && replies[0].answer.outcome == Outcome::withdrawn));
  CHECK((replies[1].to == root_of(3) && replies[1].answer.outcome == Outcome::asks_confirmation));
  CHECK(exchange.confirm(root_of(3), {7}).at(0).answer.outcome == Outcome::paired);
}

TEST_CASE_FIXTURE(OnePort, "an accept that is out of time stays for a client that is waiting, and no longer") {
  offer(2, Role::connect, false);
  offer(1, Role::accept);
  CHECK(exchange.withdraw(root_of(1), {7}).empty());
  CHECK(exchange.forget(JobId{2}).at(0).answer.outcome == Outcome::withdrawn);
}

TEST_CASE_FIXTURE(OnePort, "a full port refuses at once, and closing it answers all who wait") {
  for (std::size_t client = 0; client < Exchange::waiting_limit; ++client) offer(2, Role::connect);
  CHECK(offer(3, Role::connect).at(0).answer.outcome == Outcome::crowded);
  const Exchange::Replies replies = exchange.close(port);
  CHECK(replies.size() == Exchange::waiting_limit);
  CHECK(replies.back().answer.outcome == Outcome::closed);
  CHECK(offer(1, Role::accept).at(0).answer.outcome == Outcome::closed);
}

TEST_CASE("a port name of format 1 keeps its meaning") {
  const std::string name =
      "dpm1/0000000000abcdef/12/0000000000000005/0000000000000006/40000/10.0.0.1,fd00::1/" + sample.secret.to_hex();
  CHECK(port_name_of(sample) == name);
  CHECK(port_name_of(parse_port_name(" " + name + "\r\n")) == name);
}

TEST_CASE("a port name that was cut anywhere is refused") {
  const std::string name = port_name_of(sample);
  for (std::size_t length = 0; length < name.size(); ++length) {
    check_fails(Failure::port, "port name", [&] { parse_port_name(name.substr(0, length)); });
  }
  check_fails(Failure::port, "format 2", [&] { parse_port_name("dpm2" + name.substr(4)); });
  check_fails(Failure::port, "255 bytes", [&] { parse_port_name(name + std::string(255, '0')); });
}
