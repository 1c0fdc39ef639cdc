#include "api/objects/comm_errors.hpp"

#include "api/entry/handler.hpp"
#include "api/objects/spanning.hpp"
#include "comm/native/world.hpp"
#include "dpm/leaving.hpp"

namespace libdpm::api {
namespace {

/// MPI 4 moved errors without a communicator to MPI_COMM_SELF. MPICH still honours a handler set on the world alone.
MPI_Comm default_communicator() {
  const comm::World& world = comm::world();
  const bool is_self = MPI_VERSION >= 4 && Handler::of_comm(world.self_comm).get() != MPI_ERRORS_ARE_FATAL;
  return is_self ? world.self_comm : world.comm;
}

}  // namespace

void CommErrors::handle(int code, const std::string& text) const {
  if (!comm::is_world_open()) die(code, text);
  const MPI_Comm comm = comm_ == MPI_COMM_NULL ? default_communicator() : comm_;
  // Only compared: a handler of the program's may finalize, and then no reference can be freed.
  const MPI_Errhandler handler = Handler::of_comm(comm).get();
  if (!is_fatal(handler)) return static_cast<void>(NATIVE(MPI_Comm_call_errhandler)(comm, code));
  if (const Spanning* ours = Spanning::find(comm); ours != nullptr && handler != MPI_ERRORS_ARE_FATAL) {
    dpm::abort_jobs(ours->communicator().engine(), ours->communicator().local_group(), class_of(code));
  }
  die(code, text);
}

}  // namespace libdpm::api
