#include "dpm/connect.hpp"

#include <sys/socket.h>

#include <array>

#include "comm/run/problem.hpp"
#include "dpm/leaving.hpp"
#include "support/errors.hpp"
#include "support/processes.hpp"

using namespace libdpm;
using namespace libdpm::dpm;
using comm::CommunicatorPtr;

namespace {

/// A job of one rank.
class Process {
 public:
  ~Process() {
    if (is_running_) kill();
  }

  void kill() {
    kill_engine(runtime.engine);
    is_running_ = false;
  }

  void call_finalize() {
    const ProcessName self = runtime.engine.self();
    finalize(&runtime, {.self = self, .size = 1, .natives = {self.job, 0, 1}});
    is_running_ = false;
  }

  comm::Task<CommunicatorPtr> start(Role role, const std::string& port, const Info& info = {}) {
    return meet_at_port(runtime.ports, comm::side_of_one(runtime.engine), {.role = role, .port = port, .info = info});
  }
  CommunicatorPtr meet(Role role, const std::string& port, const Info& info = {}) {
    return start(role, port, info).finish(runtime.engine, comm::Expecting::processes);
  }

  Runtime runtime{{new_job_id(), 0}, 1};

 private:
  bool is_running_ = true;
};

struct ServerAndClient {
  void connect() {
    in_parallel(2, [&](int index) {
      (index == 0 ? to_client : to_server) =
          index == 0 ? server.meet(Role::accept, port) : client.meet(Role::connect, port);
    });
  }

  Process server, client;
  const std::string port = server.runtime.ports.open();
  CommunicatorPtr to_client, to_server;
};

}  // namespace

TEST_CASE_FIXTURE(ServerAndClient, "an accept and a connect give the two ends of one intercommunicator") {
  connect();
  CHECK(to_client->remote_group().at(0) == client.runtime.engine.self());
  CHECK(to_server->remote_group().at(0) == server.runtime.engine.self());
  send_number(*to_server, 0, 1, 5);
  CHECK(receive_number(*to_client, 0, 1) == 5);
}

TEST_CASE_FIXTURE(ServerAndClient, "a client that has timed out is not paired with a later accept") {
  check_fails(Failure::port, "nobody accepted", [&] { client.meet(Role::connect, port, {{"timeout", "0.05"}}); });
  check_fails(Failure::port, "nobody connected", [&] { server.meet(Role::accept, port, {{"timeout", "0"}}); });
}

TEST_CASE_FIXTURE(ServerAndClient, "both sides agree on whether they met, however their timeouts race") {
  for (int round = 0; round < 50; ++round) {
    std::array<bool, 2> has_met{};
    in_parallel(2, [&](int index) {
      const Info info{{"timeout", std::to_string(round % (5 + 2 * index) * 1e-4)}};
      has_met[index] = !comm::problem_of(
          [&] { (index == 0 ? server : client).meet(index == 0 ? Role::accept : Role::connect, port, info); });
    });
    CHECK(has_met[0] == has_met[1]);
  }
}

TEST_CASE_FIXTURE(ServerAndClient, "a connect fails if the port is closed, or its owner is dead") {
  SUBCASE("closed") { server.runtime.ports.close(port); }
  SUBCASE("dead") { server.kill(); }
  check_fails(Failure::port, "cannot use the port", [&] { client.meet(Role::connect, port); });
}

TEST_CASE_FIXTURE(ServerAndClient, "a disconnect waits until the other side disconnects or dies") {
  connect();
  start_disconnect(*to_server);
  CHECK(!to_server->context().is_closed());
  SUBCASE("disconnects") { start_disconnect(*to_client); }
  SUBCASE("dies") { server.kill(); }
  comm::wait_until(client.runtime.engine, [&] { return to_server->context().is_closed(); });
}

TEST_CASE_FIXTURE(ServerAndClient, "a process finalizes without its peer's program, and has then not failed") {
  connect();
  send_number(*to_server, 0, 0, 9);
  client.call_finalize();
  CHECK(receive_number(*to_client, 0, 0) == 9);
  check_fails(Failure::other, "inalize", [&] { receive_number(*to_client, 0, 0); });
  CHECK(server.runtime.engine.failures() == 0);
}

TEST_CASE_FIXTURE(ServerAndClient, "two processes join over a socket, and leave it quiet") {
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const rte::Descriptor first(ends[0]), second(ends[1]);
  in_parallel(2, [&](int index) {
    (index == 0 ? to_client : to_server) = join(&(index == 0 ? server : client).runtime, ends[index], {});
  });
  send_number(*to_client, 0, 0, 3);
  CHECK(receive_number(*to_server, 0, 0) == 3);
  char byte = 0;
  for (const int end : ends) CHECK(recv(end, &byte, 1, MSG_DONTWAIT) < 0);
}
