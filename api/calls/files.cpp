// Opening, closing and setting up files on spanning communicators.

#include "api/objects/files.hpp"

#include "api/entry/route.hpp"
#include "api/entry/runtime.hpp"
#include "api/objects/groups.hpp"
#include "api/objects/spanning.hpp"

namespace libdpm::api {
namespace {

void open(Spanning& comm, const char* name, int mode, MPI_Info info, MPI_File* result) {
  require_intra(comm);
  StandIn alone;
  const comm::Problem problem = problem_of([&] {
    require(name, "filename");
    require(result, "fh") = MPI_FILE_NULL;
    alone.reserve(comm::private_self());
  });
  comm::CommunicatorPtr own =
      comm::duplicate(comm.shared_communicator(), problem).finish(running_engine(), comm::Expecting::data);
  std::unique_ptr<comm::File> file;
  comm::succeed_together(comm.communicator(),
                         [&] { file = std::make_unique<comm::File>(own, alone.get(), name, mode, info); });
  *result = SpanningFile::publish(std::move(file));
}

void set_view(SpanningFile& file, MPI_Offset displacement, MPI_Datatype unit, MPI_Datatype file_type,
              const char* representation, MPI_Info info) {
  file.file().set_view(displacement, unit, file_type, representation, info);
}

void set_size(SpanningFile& file, MPI_Offset size) { file.file().set_size(size); }
void preallocate(SpanningFile& file, MPI_Offset size) { file.file().preallocate(size); }
void set_file_info(SpanningFile& file, MPI_Info info) { file.file().set_info(info); }
void set_atomicity(SpanningFile& file, int flag) { file.file().set_atomicity(flag != 0); }
void sync(SpanningFile& file) { file.file().sync(); }
void seek_shared(SpanningFile& file, MPI_Offset offset, int whence) { file.file().seek_shared(offset, whence); }

void seek(SpanningFile& file, MPI_Offset offset, int whence) {
  file.file().require_random_access();
  file.file().native().seek(offset, whence);
}

void get_position(SpanningFile& file, MPI_Offset* offset) {
  file.file().require_random_access();
  require(offset, "offset") = file.file().native().position();
}

void get_position_shared(SpanningFile& file, MPI_Offset* offset) {
  require(offset, "offset") = file.file().shared_position();
}

void get_amode(SpanningFile& file, int* mode) { require(mode, "amode") = file.file().mode(); }

void get_group(SpanningFile& file, MPI_Group* group) {
  require(group, "group") = SpanningGroup::publish(file.file().group());
}

void set_errhandler(SpanningFile& file, MPI_Errhandler handler) { file.set_errhandler(handler); }
void get_errhandler(SpanningFile& file, MPI_Errhandler* handler) { require(handler, "errhandler") = file.errhandler(); }

void call_errhandler(SpanningFile& file, int code) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  PMPI_Error_string(code, text, &length);
  file.handle(code, text);
}

/// A question that the native file can answer. Only its errors need libdpm.
int ask_native_mpi(const char* call, auto* native, MPI_File handle, auto... arguments) {
  const int code = native(handle, arguments...);
  const SpanningFile* ours = code == MPI_SUCCESS ? nullptr : SpanningFile::find(handle);
  return ours == nullptr ? code : ours->raise(call, comm::native_error(code, call));
}

}  // namespace

DPM_ENTRY(MPI_File_open, (MPI_Comm comm, const char* name, int mode, MPI_Info info, MPI_File* result)) {
  Spanning* ours = Spanning::find(comm);
  if (ours == nullptr) return PASS_ON(MPI_File_open, comm, name, mode, info, result);
  comm::note_native_background_work();
  return guard("MPI_File_open", DefaultFileErrors(), [&] { open(*ours, name, mode, info, result); });
}

DPM_ENTRY(MPI_File_close, (MPI_File * handle)) {
  SpanningFile* ours = handle == nullptr ? nullptr : SpanningFile::find(*handle);
  if (ours == nullptr) return NATIVE(MPI_File_close)(handle);
  *handle = MPI_FILE_NULL;
  return guard("MPI_File_close", *ours->shared_from_this(), [&] { ours->close(); });
}

DPM_ROUTE(MPI_File_set_view, 6, set_view)
DPM_ROUTE(MPI_File_set_size, 2, set_size)
DPM_ROUTE(MPI_File_preallocate, 2, preallocate)
DPM_ROUTE(MPI_File_set_info, 2, set_file_info)
DPM_ROUTE(MPI_File_set_atomicity, 2, set_atomicity)
DPM_ROUTE(MPI_File_sync, 1, sync)
DPM_ROUTE(MPI_File_seek, 3, seek)
DPM_ROUTE(MPI_File_seek_shared, 3, seek_shared)
DPM_ROUTE(MPI_File_get_position, 2, get_position)
DPM_ROUTE(MPI_File_get_position_shared, 2, get_position_shared)
DPM_ROUTE(MPI_File_get_amode, 2, get_amode)
DPM_ROUTE(MPI_File_get_group, 2, get_group)
DPM_ROUTE(MPI_File_call_errhandler, 2, call_errhandler)

// While another thread opens a spanning file, MPI_FILE_NULL has a handler of libdpm's choosing.
#define DPM_ROUTE_HANDLER(name, body)                            \
  DPM_ENTRY_AS_DECLARED(name, 2) {                               \
    const auto unswapped = comm::SwappedHandler::exclude();      \
    return route<decltype(name), #name, body>(DPM_ARGUMENTS(2)); \
  }

DPM_ROUTE_HANDLER(MPI_File_set_errhandler, set_errhandler)
DPM_ROUTE_HANDLER(MPI_File_get_errhandler, get_errhandler)

#define DPM_ASK_NATIVE(name, count) \
  DPM_ENTRY_AS_DECLARED(name, count) { return ask_native_mpi(#name, NATIVE(name), DPM_ARGUMENTS(count)); }

DPM_ASK_NATIVE(MPI_File_get_size, 2)
DPM_ASK_NATIVE(MPI_File_get_info, 2)
DPM_ASK_NATIVE(MPI_File_get_view, 5)
DPM_ASK_NATIVE(MPI_File_get_atomicity, 2)
DPM_ASK_NATIVE(MPI_File_get_byte_offset, 3)
DPM_ASK_NATIVE(MPI_File_get_type_extent, 3)
#if MPI_VERSION >= 4
DPM_ASK_NATIVE(MPI_File_get_type_extent_c, 3)
#endif

}  // namespace libdpm::api
