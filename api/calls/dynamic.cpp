#include "api/calls/dynamic.hpp"

#include <dlfcn.h>

#include <cstring>

#include "api/calls/sessions.hpp"
#include "api/entry/export.hpp"
#include "api/entry/runtime.hpp"
#include "api/objects/info.hpp"
#include "api/objects/requests.hpp"
#include "comm/native/world.hpp"
#include "dpm/names.hpp"
#include "dpm/port_name.hpp"
#include "dpm/slots.hpp"
#include "rte/base/text.hpp"

namespace libdpm::api {
namespace {

using comm::Expecting;
using comm::Problem;

std::string port_text(const char* port) {
  if (port == nullptr) fail(Failure::port, "the port name is a null pointer");
  return {port, strnlen(port, MPI_MAX_PORT_NAME)};
}

std::string_view service_text(const char* service) {
  require_service();
  return &require(service, "service_name");
}

/// A Fortran string loses the blanks at both ends. MPICH's mpi_f08 leaves the leading ones on the strings of an array.
bool is_fortran_binding(const void* caller) {
  Dl_info found{};
  if (dladdr(caller, &found) == 0) return false;
  const std::string_view path = found.dli_fname;
  const std::string_view library = path.substr(path.rfind('/') + 1);
  return library.starts_with("libmpi") && library.find("fort") != std::string_view::npos;
}

void write_port(const std::string& port, char* out) {
  if (port.size() >= MPI_MAX_PORT_NAME) fail(Failure::name, "the port name is longer than MPI_MAX_PORT_NAME");
  std::memcpy(&require(out, "port_name"), port.c_str(), port.size() + 1);
}

std::vector<rte::ProgramRequest> read_programs(const SpawnArguments& given) {
  if (given.count < 1) fail(Failure::argument, "the number of commands is {}", given.count);
  require(given.commands, "array_of_commands");
  require(given.max_processes, "array_of_maxprocs");
  std::vector<rte::ProgramRequest> programs(given.count);
  for (int index = 0; index < given.count; ++index) {
    rte::ProgramRequest& program = programs[index];
    program.command = &require(given.commands[index], "command");
    program.max_processes = given.max_processes[index];
    if (program.max_processes < 0) fail(Failure::argument, "maxprocs is {}", program.max_processes);
    if (given.infos != nullptr) program.info = read_info(given.infos[index]);
    char* const* word = given.arguments == MPI_ARGVS_NULL ? MPI_ARGV_NULL : given.arguments[index];
    for (; word != MPI_ARGV_NULL && *word != nullptr; ++word) program.arguments.emplace_back(*word);
    if (!given.are_blank_padded) continue;
    program.command = std::string(rte::trim(program.command));
    for (std::string& argument : program.arguments) argument.erase(0, argument.find_first_not_of(' '));
  }
  return programs;
}

void fill_codes(const dpm::SpawnCounts& counts, int failure, int* codes) {
  if (codes == MPI_ERRCODES_IGNORE) return;
  for (std::size_t program = 0; program < counts.asked.size(); ++program) {
    const int started = program < counts.started.size() ? counts.started[program] : 0;
    for (int rank = 0; rank < counts.asked[program]; ++rank) *codes++ = rank < started ? MPI_SUCCESS : failure;
  }
}

void free_handle(Spanning& comm, MPI_Comm& handle) {
  if (handle == MPI_COMM_WORLD) fail(Failure::comm, "MPI_COMM_WORLD cannot be freed or disconnected");
  const bool is_parent = handle == parent_handle;
  comm.launched.reset();
  comm.free();
  if (is_parent) parent_handle = MPI_COMM_NULL;
  handle = MPI_COMM_NULL;
}

}  // namespace

int intra_size(MPI_Comm comm) {
  require_service();
  if (const Spanning* ours = Spanning::find(comm)) return require_intra(*ours).size();
  if (comm == MPI_COMM_NULL) fail(Failure::comm, "the communicator is MPI_COMM_NULL");
  int answer = 0;
  NATIVE_CALL(MPI_Comm_test_inter, comm, &answer);
  if (answer) fail(Failure::comm, "this call takes no intercommunicator");
  NATIVE_CALL(MPI_Comm_size, comm, &answer);
  return answer;
}

int rank_in(MPI_Comm comm) {
  if (const Spanning* ours = Spanning::find(comm)) return ours->communicator().rank();
  int rank = 0;
  NATIVE_CALL(MPI_Comm_rank, comm, &rank);
  return rank;
}

bool is_root(int root, MPI_Comm comm) {
  const int size = intra_size(comm);
  if (root < 0 || root >= size) fail(Failure::root, "root {} is not in a group of {}", root, size);
  return rank_in(comm) == root;
}

comm::Task<comm::Side> gather_side(MPI_Comm comm, Problem problem) {
  problem = prepare_to_meet(std::move(problem));
  const Spanning* ours = Spanning::find(comm);
  if (ours != nullptr) return comm::gather_side(ours->shared_communicator(), std::move(problem));
  return comm::gather_side(running_engine(), comm, std::move(problem));
}

comm::Task<bool> meet_at_port(dpm::Role role, const char* port, MPI_Info info, int root, MPI_Comm comm,
                              MPI_Comm* result, dpm::Cancellation cancellation) {
  const bool leads = is_root(root, comm);
  dpm::PortCall call{.role = role, .root = root, .cancellation = std::move(cancellation)};
  StandIn stand_in;
  const Problem problem = problem_of([&] {
    require(result, "newcomm") = MPI_COMM_NULL;
    if (leads) call.port = port_text(port);
    if (leads) call.info = read_info(info);
    stand_in.reserve(comm);
  });
  const comm::Side side = co_await gather_side(comm, problem);
  comm::CommunicatorPtr inter = co_await dpm::meet_at_port(running_runtime()->ports, side, call);
  *result = Spanning::publish(std::move(stand_in), std::move(inter));
  co_return *result == MPI_COMM_NULL;
}

comm::Task<bool> spawn(const SpawnArguments& given, int root, MPI_Comm comm, MPI_Comm* result, int* codes,
                       const char* call, dpm::Cancellation cancellation) {
  const bool leads = is_root(root, comm);
  std::vector<rte::ProgramRequest> programs;
  StandIn stand_in;
  const Problem problem = problem_of([&] {
    require(result, "intercomm") = MPI_COMM_NULL;
    if (leads) programs = read_programs(given);
    stand_in.reserve(comm);
  });
  dpm::SpawnCounts counts;
  try {
    const comm::Side side = co_await dpm::gather_parents(gather_side(comm, problem), programs, counts);
    dpm::Spawned spawned = co_await dpm::spawn(*running_runtime(), side, root, programs, counts, cancellation);
    fill_codes(counts, MPI_ERR_SPAWN, codes);
    *result = Spanning::publish(std::move(stand_in), std::move(spawned.children));
    if (Spanning* children = Spanning::find(*result)) children->launched = std::move(spawned.job);
    co_return spawned.is_cancelled;
  } catch (const Error& error) {
    fill_codes(counts, error_code(call, error), codes);
    throw;
  }
}

comm::Task<bool> disconnect(Spanning& comm, MPI_Comm& handle) {
  // Delete callbacks may still communicate on it, so they run first.
  const comm::CommunicatorPtr communicator = comm.shared_communicator();
  free_handle(comm, handle);
  dpm::start_disconnect(*communicator);
  co_await comm::until([&] {
    Request::sweep_orphans();
    return communicator->context().is_closed();
  });
  dpm::release_slots(*running_runtime(), *communicator);
  co_return false;
}

DPM_ENTRY(MPI_Open_port, (MPI_Info info, char* port)) {
  return guard("MPI_Open_port", CommErrors(), [&] {
    require(port, "port_name");
    require_service();
    write_port(runtime().ports.open(read_info(info)), port);
  });
}

DPM_ENTRY(MPI_Close_port, (const char* port)) {
  return guard("MPI_Close_port", CommErrors(), [&] { runtime().ports.close(port_text(port)); });
}

DPM_ENTRY(MPI_Comm_accept, (const char* port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* result)) {
  return guard("MPI_Comm_accept", CommErrors(comm), [&] {
    meet_at_port(dpm::Role::accept, port, info, root, comm, result).finish(running_engine(), Expecting::processes);
  });
}

DPM_ENTRY(MPI_Comm_connect, (const char* port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm* result)) {
  return guard("MPI_Comm_connect", CommErrors(comm), [&] {
    meet_at_port(dpm::Role::connect, port, info, root, comm, result).finish(running_engine(), Expecting::processes);
  });
}

DPM_ENTRY(MPI_Comm_join, (int socket, MPI_Comm* result)) {
  return guard("MPI_Comm_join", CommErrors(), [&] {
    StandIn stand_in;
    const Problem problem = problem_of([&] {
      require(result, "intercomm") = MPI_COMM_NULL;
      require_service();
      stand_in.reserve(comm::world().self_comm);
    });
    const Problem own_problem = prepare_to_meet(problem);
    comm::CommunicatorPtr inter = dpm::join(running_runtime(), socket, own_problem);
    *result = Spanning::publish(std::move(stand_in), std::move(inter));
  });
}

DPM_ENTRY(MPI_Comm_spawn, (const char* command, char* arguments[], int max_processes, MPI_Info info, int root,
                           MPI_Comm comm, MPI_Comm* result, int codes[])) {
  const bool is_fortran = is_fortran_binding(__builtin_return_address(0));
  return guard("MPI_Comm_spawn", CommErrors(comm), [&] {
    spawn({1, &command, &arguments, &max_processes, &info, is_fortran}, root, comm, result, codes, "MPI_Comm_spawn")
        .finish(running_engine(), Expecting::processes);
  });
}

DPM_ENTRY(MPI_Comm_spawn_multiple, (int count, char* commands[], char** arguments[], const int max_processes[],
                                    const MPI_Info infos[], int root, MPI_Comm comm, MPI_Comm* result, int codes[])) {
  const bool is_fortran = is_fortran_binding(__builtin_return_address(0));
  return guard("MPI_Comm_spawn_multiple", CommErrors(comm), [&] {
    spawn({count, commands, arguments, max_processes, infos, is_fortran}, root, comm, result, codes,
          "MPI_Comm_spawn_multiple")
        .finish(running_engine(), Expecting::processes);
  });
}

DPM_ENTRY(MPI_Comm_get_parent, (MPI_Comm * parent)) {
  return guard("MPI_Comm_get_parent", CommErrors(), [&] {
    require_parents();
    require(parent, "parent") = parent_handle;
  });
}

DPM_ENTRY(MPI_Comm_free, (MPI_Comm * comm)) {
  Spanning* ours = comm == nullptr ? nullptr : Spanning::find(*comm);
  if (ours == nullptr) return NATIVE(MPI_Comm_free)(comm);
  return guard("MPI_Comm_free", *ours->shared_from_this(), [&] { free_handle(*ours, *comm); });
}

DPM_ENTRY(MPI_Comm_disconnect, (MPI_Comm * comm)) {
  Spanning* ours = comm == nullptr ? nullptr : Spanning::find(*comm);
  if (ours == nullptr) return NATIVE(MPI_Comm_disconnect)(comm);
  return guard("MPI_Comm_disconnect", *ours->shared_from_this(),
               [&] { disconnect(*ours, *comm).finish(running_engine(), Expecting::processes); });
}

DPM_ENTRY(MPI_Publish_name, (const char* service, MPI_Info info, const char* port)) {
  return guard("MPI_Publish_name", CommErrors(),
               [&] { dpm::publish_name(service_text(service), port_text(port), read_info(info)); });
}

DPM_ENTRY(MPI_Unpublish_name, (const char* service, MPI_Info info, const char* port)) {
  return guard("MPI_Unpublish_name", CommErrors(),
               [&] { dpm::unpublish_name(service_text(service), port_text(port), read_info(info)); });
}

DPM_ENTRY(MPI_Lookup_name, (const char* service, MPI_Info info, char* port)) {
  return guard("MPI_Lookup_name", CommErrors(),
               [&] { write_port(dpm::lookup_name(running_engine(), service_text(service), read_info(info)), port); });
}

}  // namespace libdpm::api
