// The half of fortran/dpm.f90 that needs C: it converts handles and strings. These are not for programs to call.

#include <deque>

#include "api/calls/dynamic.hpp"
#include "api/entry/public.hpp"
#include "api/extensions/nonblocking.hpp"
#include "rte/base/text.hpp"

#define DPM_FORTRAN_HALF extern "C" __attribute__((visibility("default"))) int

namespace libdpm::api {
namespace {

/// A Fortran array of strings.
struct Strings {
  std::string at(std::size_t index) const { return std::string(rte::trim({characters + index * length, length})); }

  const char* characters;
  std::size_t length;
};

/// The arguments of a spawn that count only at its root.
struct Programs {
  int count;
  Strings commands;
  /// ARRAY_OF_ARGV(COUNT, *), in which a blank string ends each program's list. None for MPI_ARGVS_NULL.
  std::optional<Strings> arguments;
  const MPI_Fint* max_processes;
  const MPI_Fint* infos;
};

/// The same as C gives them.
class ConvertedPrograms {
 public:
  explicit ConvertedPrograms(const Programs& given) : given_(given), lists_(std::max(given.count, 0)) {
    for (int program = 0; program < given.count; ++program) {
      commands_.push_back(keep(given.commands.at(program)));
      infos_.push_back(PMPI_Info_f2c(given.infos[program]));
      for (std::size_t index = program; given.arguments && !given.arguments->at(index).empty(); index += given.count)
        lists_[program].push_back(keep(given.arguments->at(index)));
      lists_[program].push_back(nullptr);
      arguments_.push_back(lists_[program].data());
    }
  }

  SpawnArguments get() const {
    return {given_.count, commands_.data(), arguments_.data(), given_.max_processes, infos_.data()};
  }

 private:
  char* keep(std::string text) { return texts_.emplace_back(std::move(text)).data(); }

  Programs given_;
  std::deque<std::string> texts_;
  std::vector<std::vector<char*>> lists_;
  std::vector<char*> commands_;
  std::vector<char**> arguments_;
  std::vector<MPI_Info> infos_;
};

/// Starts a task that makes a communicator.
using Begin = std::function<comm::Task<bool>(MPI_Comm*, const dpm::Cancellation&)>;

comm::Task<bool> converting_result(Begin begin, dpm::Cancellation cancellation, MPI_Fint* result) {
  MPI_Comm made = MPI_COMM_NULL;
  *result = PMPI_Comm_c2f(made);
  const bool is_cancelled = co_await begin(&made, cancellation);
  *result = PMPI_Comm_c2f(made);
  co_return is_cancelled;
}

int giving_request(MPI_Fint* request, auto&& call) {
  MPI_Request started = MPI_REQUEST_NULL;
  const int code = call(&started);
  *request = PMPI_Request_c2f(started);
  return code;
}

int start_making(const char* call, int root, MPI_Comm comm, MPI_Fint* result, MPI_Fint* request, const Begin& begin) {
  return giving_request(request, [&](MPI_Request* started) {
    return start_rooted(call, root, comm, started, [&](const dpm::Cancellation& cancellation) {
      return converting_result(begin, cancellation, result);
    });
  });
}

int start_spawn(const char* call, const Programs& programs, int root, MPI_Comm comm, MPI_Fint* result, MPI_Fint* codes,
                MPI_Fint* request) {
  return start_making(call, root, comm, result, request, [&](MPI_Comm* made, const dpm::Cancellation& cancellation) {
    const ConvertedPrograms converted(is_root(root, comm) ? programs : Programs{});
    return spawn(converted.get(), root, comm, made, codes, call, cancellation);
  });
}

int start_meeting(const char* call, dpm::Role role, Strings port, MPI_Fint info, int root, MPI_Comm comm,
                  MPI_Fint* result, MPI_Fint* request) {
  return start_making(call, root, comm, result, request, [&](MPI_Comm* made, const dpm::Cancellation& cancellation) {
    const MPI_Info keys = is_root(root, comm) ? PMPI_Info_f2c(info) : MPI_INFO_NULL;
    return meet_at_port(role, port.at(0).c_str(), keys, root, comm, made, cancellation);
  });
}

std::optional<Strings> unless_null(const char* arguments, unsigned length, const char* null) {
  return arguments == null ? std::nullopt : std::optional(Strings{arguments, length});
}

}  // namespace
}  // namespace libdpm::api

using namespace libdpm;
using namespace libdpm::api;

DPM_FORTRAN_HALF DPM_Fortran_ispawn(const char* command, unsigned command_length, const char* argv,
                                    unsigned argv_length, const char* argv_null, MPI_Fint max_processes, MPI_Fint info,
                                    MPI_Fint root, MPI_Fint comm, MPI_Fint* result, MPI_Fint* codes,
                                    const MPI_Fint* codes_ignore, MPI_Fint* request) {
  return start_spawn("DPM_Comm_ispawn",
                     {1, {command, command_length}, unless_null(argv, argv_length, argv_null), &max_processes, &info},
                     root, PMPI_Comm_f2c(comm), result, codes == codes_ignore ? MPI_ERRCODES_IGNORE : codes, request);
}

DPM_FORTRAN_HALF DPM_Fortran_ispawn_multiple(MPI_Fint count, const char* commands, unsigned command_length,
                                             const char* argvs, unsigned argv_length, const char* argvs_null,
                                             const MPI_Fint* max_processes, const MPI_Fint* infos, MPI_Fint root,
                                             MPI_Fint comm, MPI_Fint* result, MPI_Fint* codes,
                                             const MPI_Fint* codes_ignore, MPI_Fint* request) {
  return start_spawn(
      "DPM_Comm_ispawn_multiple",
      {count, {commands, command_length}, unless_null(argvs, argv_length, argvs_null), max_processes, infos}, root,
      PMPI_Comm_f2c(comm), result, codes == codes_ignore ? MPI_ERRCODES_IGNORE : codes, request);
}

DPM_FORTRAN_HALF DPM_Fortran_iaccept(const char* port, unsigned length, MPI_Fint info, MPI_Fint root, MPI_Fint comm,
                                     MPI_Fint* result, MPI_Fint* request) {
  return start_meeting("DPM_Comm_iaccept", dpm::Role::accept, {port, length}, info, root, PMPI_Comm_f2c(comm), result,
                       request);
}

DPM_FORTRAN_HALF DPM_Fortran_iconnect(const char* port, unsigned length, MPI_Fint info, MPI_Fint root, MPI_Fint comm,
                                      MPI_Fint* result, MPI_Fint* request) {
  return start_meeting("DPM_Comm_iconnect", dpm::Role::connect, {port, length}, info, root, PMPI_Comm_f2c(comm), result,
                       request);
}

DPM_FORTRAN_HALF DPM_Fortran_idisconnect(MPI_Fint* comm, MPI_Fint* request) {
  MPI_Comm handle = PMPI_Comm_f2c(*comm);
  const int code =
      giving_request(request, [&](MPI_Request* started) { return DPM_Comm_idisconnect(&handle, started); });
  *comm = PMPI_Comm_c2f(handle);
  return code;
}

DPM_FORTRAN_HALF DPM_Fortran_get_job(MPI_Fint comm, DPM_Job* job) { return DPM_Comm_get_job(PMPI_Comm_f2c(comm), job); }

DPM_FORTRAN_HALF DPM_Fortran_job_iwait(DPM_Job job, MPI_Fint* exit_code, MPI_Fint* request) {
  return giving_request(request, [&](MPI_Request* started) { return DPM_Job_iwait(job, exit_code, started); });
}

DPM_FORTRAN_HALF DPM_Fortran_get_failed(MPI_Fint comm, MPI_Fint* failed) {
  MPI_Group group = MPI_GROUP_NULL;
  const int code = DPM_Comm_get_failed(PMPI_Comm_f2c(comm), &group);
  *failed = PMPI_Group_c2f(group);
  return code;
}

DPM_FORTRAN_HALF DPM_Fortran_shrink(MPI_Fint comm, MPI_Fint* result) {
  MPI_Comm made = MPI_COMM_NULL;
  const int code = DPM_Comm_shrink(PMPI_Comm_f2c(comm), &made);
  *result = PMPI_Comm_c2f(made);
  return code;
}
