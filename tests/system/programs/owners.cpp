// The owning types of dpm.hpp.
#include <dpm.hpp>

#include <csignal>

#include "scenario.h"

namespace {

int class_thrown_by(void (*action)()) {
  try {
    action();
  } catch (const dpm::Error& error) {
    return error.error_class();
  }
  return MPI_SUCCESS;
}

void spawning() {
  if (dpm::Comm parents = dpm::take_parent(); !parents.is_null()) {
    send_int(atoi(role) + (getenv("EXTRA") != nullptr), 0, parents);
    if (has_role("0")) pause();
    EXPECT(parents.merge(true).shrink().size() == 4);
    return parents.disconnect();
  }
  return_errors();
  const dpm::Info info{{"env", "EXTRA=1"}};
  dpm::PendingComm pending = dpm::ispawn_multiple({{self, {"spawning", "10"}, 2}, {self, {"spawning", "20"}, 1, info}});
  MPI_Request request = pending.release_request();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  dpm::Comm children = pending.get();
  EXPECT(children.remote_size() == 3 && receive_int(1, children) == 10 && receive_int(2, children) == 21);
  EXPECT(children.merge(false).shrink().rank() == 0 && children.failed().size() == 0);
  dpm::Job job = children.job();
  EXPECT(!job.iwait().test());
  children.idisconnect().get();
  EXPECT(children.is_null() && job.wait() == 0 && job.process(2).state == dpm::Process::State::exited);

  children = dpm::spawn({self, {"spawning", "0"}});
  job = children.job();
  receive_int(0, children);
  job.signal(SIGKILL);
  EXPECT(job.size() == 1 && !job.name().empty() && job.iwait().get() == 128 + SIGKILL);
  EXPECT(job.process(0).state == dpm::Process::State::killed && job.process(0).detail == SIGKILL);
  EXPECT(class_thrown_by([] { static_cast<void>(dpm::ispawn({"./missing"}).get()); }) == MPI_ERR_SPAWN);
}

void ports() {
  return_errors();
  static std::string name;
  {
    dpm::Port first;
    first.publish("owned", {{"range", "nspace"}});
    const dpm::Port port = std::move(first);
    name = port.name();
    EXPECT(dpm::lookup("owned") == name);
    // Dropping it withdraws the accept, so that the connect below finds nobody.
    static_cast<void>(dpm::iaccept(name));
    dpm::PendingComm client = dpm::iconnect(name);
    EXPECT(!client.test());
    client.cancel();
    EXPECT(client.get().is_null());
  }
  EXPECT(class_thrown_by([] { dpm::lookup("owned"); }) == MPI_ERR_NAME);
  EXPECT(class_thrown_by([] { static_cast<void>(dpm::connect(name)); }) == MPI_ERR_PORT);
  static const dpm::Port outlives_mpi;
}

}  // namespace

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(spawning), SCENARIO(ports), {nullptr, nullptr}};
  return run_scenario(argc, argv, scenarios);
}
