#include "comm/io/native_file.hpp"

#include <cerrno>
#include <utility>

#include "comm/native/native_mpi.hpp"

#if MPI_VERSION >= 4
#define NATIVE_LARGE(function) NATIVE(function##_c)
#else
#define NATIVE_LARGE(function) NATIVE(function)
#endif

namespace libdpm::comm {
namespace {

// A handler of the program's may itself make a call that fails.
std::recursive_mutex swapping;

/// The MPIs' own errors leave out the file's name, and mostly the system's reason.
void check_named(int code, const char* function, const std::string& name) {
  if (code == MPI_SUCCESS) return;
  const Error error = native_error(code, function);
  fail(error.failure(), "{}: {}", quote(name), error.what());
}

/// Open MPI reports a write that the system refused as a short one, and MPICH as one of no particular class.
void check_write(int error_number, bool is_whole) {
  if (is_whole) return;
  const std::string reason = "cannot write: " + system_message(error_number);
  if (error_number == ENOSPC) throw Error(Failure::no_space, reason);
  if (error_number == EDQUOT) throw Error(Failure::quota, reason);
  if (error_number == EFBIG || error_number == EIO) throw Error(Failure::io, reason);
}

}  // namespace

NativeFile::~NativeFile() {
  if (is_open()) NATIVE(MPI_File_close)(&handle_);
}

void NativeFile::open(MPI_Comm alone, const std::string& name, int mode, MPI_Info info) {
  const SwappedHandler quiet(MPI_FILE_NULL, MPI_ERRORS_RETURN);
  MPI_File opened = MPI_FILE_NULL;
  check_named(NATIVE(MPI_File_open)(alone, name.c_str(), mode, info, &opened), "MPI_File_open", name);
  handle_ = opened;
}

void NativeFile::close() {
  MPI_File closing = std::exchange(handle_, MPI_FILE_NULL);
  if (closing != MPI_FILE_NULL) NATIVE_CALL(MPI_File_close, &closing);
}

void NativeFile::remove(const std::string& name) {
  const SwappedHandler quiet(MPI_FILE_NULL, MPI_ERRORS_RETURN);
  check_named(NATIVE(MPI_File_delete)(name.c_str(), MPI_INFO_NULL), "MPI_File_delete", name);
}

MPI_Count NativeFile::transfer(Direction direction, const MPI_Offset* offset, const Items& items) const {
  const auto [base, count, type] = items;
  MPI_Status status{};
  MPI_Count moved = 0;
  if (direction == Direction::read) {
    check_native(offset ? NATIVE_LARGE(MPI_File_read_at)(handle_, *offset, base, count, type, &status)
                        : NATIVE_LARGE(MPI_File_read)(handle_, base, count, type, &status),
                 "MPI_File_read");
    NATIVE_CALL(MPI_Get_elements_x, &status, MPI_BYTE, &moved);
    return moved;
  }
  errno = 0;
  const int code = offset ? NATIVE_LARGE(MPI_File_write_at)(handle_, *offset, base, count, type, &status)
                          : NATIVE_LARGE(MPI_File_write)(handle_, base, count, type, &status);
  const int error_number = errno;
  MPI_Count item_size = 0;
  NATIVE_CALL(MPI_Type_size_x, type, &item_size);
  NATIVE_CALL(MPI_Get_elements_x, &status, MPI_BYTE, &moved);
  check_write(error_number, code == MPI_SUCCESS && moved == count * item_size);
  check_native(code, "MPI_File_write");
  return moved;
}

MPI_Request NativeFile::start(Direction direction, const MPI_Offset* offset, const Items& items) const {
  const auto [base, count, type] = items;
  MPI_Request request = MPI_REQUEST_NULL;
  if (direction == Direction::read) {
    check_native(offset ? NATIVE_LARGE(MPI_File_iread_at)(handle_, *offset, base, count, type, &request)
                        : NATIVE_LARGE(MPI_File_iread)(handle_, base, count, type, &request),
                 "MPI_File_iread");
  } else {
    check_native(offset ? NATIVE_LARGE(MPI_File_iwrite_at)(handle_, *offset, base, count, type, &request)
                        : NATIVE_LARGE(MPI_File_iwrite)(handle_, base, count, type, &request),
                 "MPI_File_iwrite");
  }
  return request;
}

MPI_Offset NativeFile::position() const {
  MPI_Offset offset = 0;
  NATIVE_CALL(MPI_File_get_position, handle_, &offset);
  return offset;
}

void NativeFile::seek(MPI_Offset offset, int whence) const { NATIVE_CALL(MPI_File_seek, handle_, offset, whence); }

SwappedHandler::SwappedHandler(MPI_File file, MPI_Errhandler handler) : lock_(swapping), file_(file) {
  NATIVE_CALL(MPI_File_get_errhandler, file, &original_);
  NATIVE_CALL(MPI_File_set_errhandler, file, handler);
}

std::unique_lock<std::recursive_mutex> SwappedHandler::exclude() { return std::unique_lock(swapping); }

SwappedHandler::~SwappedHandler() {
  if (!is_dismissed_) NATIVE(MPI_File_set_errhandler)(file_, original_);
  NATIVE(MPI_Errhandler_free)(&original_);
}

}  // namespace libdpm::comm
