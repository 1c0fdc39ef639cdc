#include "comm/run/steps.hpp"
#include "support/errors.hpp"
#include "support/processes.hpp"

using namespace libdpm;
using namespace libdpm::comm;

TEST_CASE("messages between two engines keep their order, before and after the move to shared memory") {
  Processes processes(2);
  for (int number = 0; number < 1000; ++number) send_number(*processes[0], 1, 7, number);
  int in_order = 0;
  for (int number = 0; number < 1000; ++number) in_order += receive_number(*processes[1], 0, 7) == number;
  CHECK(in_order == 1000);
}

TEST_CASE("a message that arrives before its communicator exists is kept") {
  Processes processes(2);
  const ContextId id = processes.engine(0).new_context_id();
  Communicator early(processes.engine(0), id, processes[0]->local_group());
  send_number(early, 1, 0, 42);
  // This one travels behind it.
  send_number(*processes[0], 1, 0, 1);
  CHECK(receive_number(*processes[1], 0, 0) == 1);
  SUBCASE("while its sender runs") {}
  SUBCASE("after its sender has finalized") {
    processes.stop(0);
    check_fails(Failure::other, "finalized", [&] { receive_number(*processes[1], 0, 0); });
  }
  Communicator late(processes.engine(1), id, processes[1]->local_group());
  CHECK(receive_number(late, 0, 0) == 42);
}

TEST_CASE("what a process sent before it died still arrives, and then a receive from it fails") {
  Processes processes(3);
  send_number(*processes[2], 0, 0, 1);
  CHECK(receive_number(*processes[0], 2, 0) == 1);
  send_number(*processes[2], 0, 0, 2);
  processes.kill(2);
  CHECK(receive_number(*processes[0], 2, 0) == 2);
  check_fails(Failure::process_aborted, "", [&] { receive_number(*processes[0], 2, 0); });
  send_number(*processes[1], 0, 0, 3);
  CHECK(receive_number(*processes[0], 1, 0) == 3);
}

TEST_CASE("a death fails a collective on every survivor") {
  Processes processes(5);
  processes.kill(3);
  processes.together([](const CommunicatorPtr& communicator) {
    CHECK_THROWS_AS(perform(barrier(communicator->shape()), communicator->next_scope()), Error);
  });
}

TEST_CASE("every engine forgets a context once all members have given it up") {
  Processes processes(6);
  for (int rank = 0; rank < 6; ++rank) send_number(*processes[rank], (rank + 1) % 6, 0, rank);
  for (int rank = 0; rank < 5; ++rank) processes[rank].reset();
  const auto contexts_of = [&](int rank) {
    const Locked locked(processes.engine(rank).progress_lock());
    return processes.engine(rank).contexts().size();
  };
  CHECK(contexts_of(0) == 1);
  processes[5].reset();
  for (int rank = 0; rank < 6; ++rank) wait_until(processes.engine(rank), [&] { return contexts_of(rank) == 0; });
}
