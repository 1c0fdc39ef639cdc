#include "rte/inspect/activity.hpp"

#include <mutex>

namespace libdpm::rte {

thread_local constinit const char* current_call = "an MPI call";

struct Waiting::Register {
  std::mutex mutex;
  std::list<Entry> entries;
};

Waiting::Register& Waiting::all() {
  static auto* const instance = new Register;  // the helper thread may be asked while the program exits
  return *instance;
}

Waiting::Waiting() {
  const std::lock_guard lock(all().mutex);
  entry_ = all().entries.insert(all().entries.end(), {current_call, Clock::now()});
}

Waiting::~Waiting() {
  const std::lock_guard lock(all().mutex);
  all().entries.erase(entry_);
}

std::vector<WaitingCall> Waiting::calls() {
  std::vector<WaitingCall> calls;
  const std::lock_guard lock(all().mutex);
  for (const auto& [call, since] : all().entries) calls.push_back({call, Seconds(Clock::now() - since).count()});
  return calls;
}

}  // namespace libdpm::rte
