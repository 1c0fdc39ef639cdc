#include "comm/native/native_mpi.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "rte/base/log.hpp"

namespace libdpm::comm {
namespace {

#ifdef MPI_ERR_PROC_ABORTED
constexpr int process_aborted_class = MPI_ERR_PROC_ABORTED;
#else
constexpr int process_aborted_class = MPI_ERR_OTHER;
#endif

constexpr std::pair<Failure, int> error_classes[] = {
    {Failure::other, MPI_ERR_OTHER},
    {Failure::access, MPI_ERR_ACCESS},
    {Failure::amode, MPI_ERR_AMODE},
    {Failure::argument, MPI_ERR_ARG},
    {Failure::assertion, MPI_ERR_ASSERT},
    {Failure::bad_file, MPI_ERR_BAD_FILE},
    {Failure::base, MPI_ERR_BASE},
    {Failure::buffer, MPI_ERR_BUFFER},
    {Failure::comm, MPI_ERR_COMM},
    {Failure::conversion, MPI_ERR_CONVERSION},
    {Failure::count, MPI_ERR_COUNT},
    {Failure::dims, MPI_ERR_DIMS},
    {Failure::disp, MPI_ERR_DISP},
    {Failure::file, MPI_ERR_FILE},
    {Failure::file_exists, MPI_ERR_FILE_EXISTS},
    {Failure::file_in_use, MPI_ERR_FILE_IN_USE},
    {Failure::group, MPI_ERR_GROUP},
    {Failure::info, MPI_ERR_INFO},
    {Failure::info_value, MPI_ERR_INFO_VALUE},
    {Failure::internal, MPI_ERR_INTERN},
    {Failure::io, MPI_ERR_IO},
    {Failure::lock_type, MPI_ERR_LOCKTYPE},
    {Failure::name, MPI_ERR_NAME},
    {Failure::no_memory, MPI_ERR_NO_MEM},
    {Failure::no_space, MPI_ERR_NO_SPACE},
    {Failure::no_such_file, MPI_ERR_NO_SUCH_FILE},
    {Failure::not_same, MPI_ERR_NOT_SAME},
    {Failure::op, MPI_ERR_OP},
    {Failure::port, MPI_ERR_PORT},
    {Failure::quota, MPI_ERR_QUOTA},
    {Failure::rank, MPI_ERR_RANK},
    {Failure::read_only, MPI_ERR_READ_ONLY},
    {Failure::request, MPI_ERR_REQUEST},
    {Failure::rma_attach, MPI_ERR_RMA_ATTACH},
    {Failure::rma_conflict, MPI_ERR_RMA_CONFLICT},
    {Failure::rma_flavor, MPI_ERR_RMA_FLAVOR},
    {Failure::rma_range, MPI_ERR_RMA_RANGE},
    {Failure::rma_shared, MPI_ERR_RMA_SHARED},
    {Failure::rma_sync, MPI_ERR_RMA_SYNC},
    {Failure::root, MPI_ERR_ROOT},
    {Failure::service, MPI_ERR_SERVICE},
    {Failure::size, MPI_ERR_SIZE},
    {Failure::spawn, MPI_ERR_SPAWN},
    {Failure::tag, MPI_ERR_TAG},
    {Failure::topology, MPI_ERR_TOPOLOGY},
    {Failure::truncate, MPI_ERR_TRUNCATE},
    {Failure::type, MPI_ERR_TYPE},
    {Failure::unsupported_datarep, MPI_ERR_UNSUPPORTED_DATAREP},
    {Failure::unsupported_operation, MPI_ERR_UNSUPPORTED_OPERATION},
    {Failure::win, MPI_ERR_WIN},
    {Failure::process_aborted, process_aborted_class},
};

MPI_Comm self_copy = MPI_COMM_NULL;

/// The loader knows better. This serves the tests and benchmarks that link this layer itself.
void* (*find_native)(const char*) = [](const char* name) { return dlsym(RTLD_DEFAULT, name); };

}  // namespace

void* native_symbol(const char* name) { return find_native(name); }

void find_native_symbols_with(void* (*find)(const char*)) { find_native = find; }

void* find_in_native_mpi(const char* name) {
  if (void* entry = native_symbol(("P" + std::string(name)).c_str())) return entry;
  rte::report(fmt::format("the native MPI has no P{}: use a libdpm that was built for its version", name));
  std::_Exit(EXIT_FAILURE);
}

int class_of(int code) {
  int error_class = MPI_ERR_OTHER;
  NATIVE(MPI_Error_class)(code, &error_class);
  return error_class;
}

Error native_error(int code, const char* function) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  NATIVE(MPI_Error_string)(code, text, &length);
  const auto* known = std::ranges::find(error_classes, class_of(code), &std::pair<Failure, int>::second);
  return {known == std::end(error_classes) ? Failure::other : known->first,
          fmt::format("the native {} failed: {}", function, text)};
}

int native_error_class(Failure failure) {
  const auto* known = std::ranges::find(error_classes, failure, &std::pair<Failure, int>::first);
  return known == std::end(error_classes) ? MPI_ERR_OTHER : known->second;
}

MPI_Comm private_self() { return self_copy; }

void open_private_self(MPI_Comm self) {
  NATIVE_CALL(MPI_Comm_dup, self, &self_copy);
  NATIVE_CALL(MPI_Comm_set_errhandler, self_copy, MPI_ERRORS_RETURN);
}

void close_private_self() { NATIVE_CALL(MPI_Comm_free, &self_copy); }

}  // namespace libdpm::comm
