#pragma once

#include <mpi.h>

#include <mutex>
#include <string>

namespace libdpm::comm {

enum class Direction { read, write };

/// The program's side of a read or a write.
struct Items {
  void* base;
  MPI_Count count;
  MPI_Datatype type;
};

/// A file that this process alone has opened through the native MPI. Its calls return their errors, and throw them
/// here.
class NativeFile {
 public:
  NativeFile() = default;
  NativeFile(const NativeFile&) = delete;
  ~NativeFile();

  /// `alone` has this process alone, and no other thread is using it.
  void open(MPI_Comm alone, const std::string& name, int mode, MPI_Info info);
  /// Does nothing unless it is open.
  void close();
  static void remove(const std::string& name);

  bool is_open() const { return handle_ != MPI_FILE_NULL; }
  MPI_File get() const { return handle_; }

  /// At an offset, or else at the individual pointer. How many bytes were moved.
  MPI_Count transfer(Direction direction, const MPI_Offset* offset, const Items& items) const;
  /// The same, as a native request.
  MPI_Request start(Direction direction, const MPI_Offset* offset, const Items& items) const;

  MPI_Offset position() const;
  void seek(MPI_Offset offset, int whence) const;

 private:
  MPI_File handle_ = MPI_FILE_NULL;
};

/// Gives a file, or MPI_FILE_NULL, another error handler for as long as this lives. One thread at a time does so.
class SwappedHandler {
 public:
  SwappedHandler(MPI_File file, MPI_Errhandler handler);
  SwappedHandler(const SwappedHandler&) = delete;
  ~SwappedHandler();

  /// While the result lives, no other thread has a handler swapped.
  [[nodiscard]] static std::unique_lock<std::recursive_mutex> exclude();

  /// The file has been closed meanwhile.
  void dismiss() { is_dismissed_ = true; }

 private:
  std::lock_guard<std::recursive_mutex> lock_;
  MPI_File file_;
  MPI_Errhandler original_ = MPI_ERRHANDLER_NULL;
  bool is_dismissed_ = false;
};

}  // namespace libdpm::comm
