#include "dpm/runtime.hpp"

namespace libdpm::dpm {

Runtime::Runtime(ProcessName self, int job_size)
    : engine(self, job_size), ports(engine), manager(engine.network().helper().loop(), self, [this] {
        const comm::Locked locked(engine.progress_lock());
        engine.progress_lock().announce();
      }) {
  engine.start();
}

}  // namespace libdpm::dpm
