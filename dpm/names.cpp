#include "dpm/names.hpp"

#include "comm/engine/wait.hpp"
#include "comm/native/world.hpp"
#include "dpm/timeout.hpp"
#include "rte/job/launch_environment.hpp"
#include "rte/names/name_store.hpp"

namespace libdpm::dpm {
namespace {

std::mutex opening;
std::unique_ptr<rte::NameStore> opened_store;

rte::NameStore& store() {
  const JobId job = comm::world().self.job;
  const std::lock_guard lock(opening);
  if (!opened_store) opened_store = std::make_unique<rte::NameStore>(job, rte::inherited_tree());
  return *opened_store;
}

}  // namespace

void publish_name(std::string_view service, std::string_view port, const Info& info) {
  store().publish(service, port, info);
}

void unpublish_name(std::string_view service, std::string_view port, const Info& info) {
  store().unpublish(service, port, info);
}

std::string lookup_name(comm::ProgressEngine* engine, std::string_view service, const Info& info) {
  // A folder shared between hosts raises no event, so it is polled.
  constexpr Seconds interval(0.02);
  const Deadline deadline = deadline_after(timeout_in(info).value_or(Seconds(0)));
  for (;;) {
    if (std::optional<std::string> port = store().find(service, info)) return *port;
    if (Clock::now() >= deadline) fail(Failure::name, "no port is published under the name {}", quote(service));
    const Deadline next_look = std::min(deadline, deadline_after(interval));
    comm::wait_until(
        engine, [&] { return Clock::now() >= next_look; }, comm::Expecting::processes);
  }
}

void release_names() {
  const std::lock_guard lock(opening);
  opened_store.reset();
}

}  // namespace libdpm::dpm
