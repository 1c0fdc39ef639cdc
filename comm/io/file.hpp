#pragma once

#include <variant>

#include "comm/io/aggregator.hpp"
#include "comm/io/shared_file_pointer.hpp"
#include "comm/run/task.hpp"

namespace libdpm::comm {

enum class Pointer { none, individual, shared };

/// A read or a write, as the program asked for it.
struct Access {
  Direction direction;
  Pointer pointer;
  /// Without a pointer.
  MPI_Offset offset;
  Items items;
};

/// A file that the ranks of a spanning communicator have open. Each has opened it alone through the native MPI, which
/// keeps its view and individual pointer, and does all reading and writing. This adds what the ranks do together.
///
/// A collective method fails on all ranks if it fails on one. The methods that give a number give the bytes moved.
class File {
 public:
  /// Collective. `communicator` is the file's own. See NativeFile::open for `alone`.
  File(CommunicatorPtr communicator, MPI_Comm alone, std::string name, int mode, MPI_Info info);

  const NativeFile& native() const { return native_; }
  const Group& group() const { return communicator_->local_group(); }
  int mode() const { return mode_; }

  MPI_Count access(const Access& access);
  /// A native request, or else the access is complete already.
  std::variant<MPI_Request, MPI_Count> start(const Access& access);
  MPI_Offset shared_position() { return shared_pointer_.advance(0); }
  /// Throws an Error for a sequential file.
  void require_random_access() const;

  // Collective. The shared pointer serves the ranks in their order.
  MPI_Count access_together(const Access& access);
  /// Does the caller's part at once, and waits for nobody. The task then finds out whether all succeeded.
  std::pair<MPI_Count, Task<bool>> start_together(const Access& access);
  void seek_shared(MPI_Offset offset, int whence);
  void set_view(MPI_Offset displacement, MPI_Datatype unit, MPI_Datatype file_type, const char* representation,
                MPI_Info info);
  void set_atomicity(bool is_atomic);
  void set_info(MPI_Info info);
  void set_size(MPI_Offset size);
  void preallocate(MPI_Offset size);
  void sync();
  /// The native handle is gone afterwards even if this throws.
  void close();

 private:
  void open_here(MPI_Comm alone, MPI_Info info);
  /// Checks an access, and gives the number of the view's units that it covers.
  MPI_Offset units_of(const Access& access) const;
  std::optional<MPI_Offset> claim_place(const Access& access);
  MPI_Count transfer(const Access& access, const std::optional<MPI_Offset>& offset);
  MPI_Count access_in_order(const Access& access);
  bool write_aggregated(const Access& access, Problem& problem);
  MPI_Offset end_of_view() const;

  // Collective. Each is also a barrier.
  void agree_on(const Problem& problem);
  void on_all(auto&& work) { agree_on(problem_of(work)); }
  void on_first(auto&& work);
  void require_same(std::int64_t value, const char* what);

  const CommunicatorPtr communicator_;
  const std::string name_;
  const int mode_;
  SharedFilePointer shared_pointer_;
  NativeFile native_;
  /// For the aggregator. It is not open if the file cannot be both read and written.
  NativeFile bytes_;
  std::unique_ptr<Aggregator> aggregator_;
  /// The size of the view's elementary type.
  MPI_Count unit_size_ = 1;
  bool is_atomic_ = false;
};

}  // namespace libdpm::comm
