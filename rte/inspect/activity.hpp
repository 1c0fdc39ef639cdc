#pragma once

// Which MPI calls this process's threads are waiting in.

#include <list>
#include <string>
#include <vector>

#include "rte/base/clock.hpp"

namespace libdpm::rte {

/// The call that libdpm began to serve last on this thread. Setting it is all that a call pays unless it sleeps.
[[gnu::tls_model("initial-exec")]] extern thread_local constinit const char* current_call;

struct WaitingCall {
  std::string name;
  double seconds = 0;
  void serialize(auto& archive) { archive(name, seconds); }
};

/// For as long as it lives, this thread counts as waiting in current_call.
class Waiting {
 public:
  Waiting();
  Waiting(const Waiting&) = delete;
  ~Waiting();

  /// Those of all threads, oldest first.
  static std::vector<WaitingCall> calls();

 private:
  struct Entry {
    const char* call;
    Clock::time_point since;
  };
  struct Register;
  static Register& all();

  std::list<Entry>::iterator entry_;
};

}  // namespace libdpm::rte
