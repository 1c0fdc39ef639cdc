// Opening and closing a file, and its state. Reading and writing are in file_access.cpp.

#include "comm/io/file.hpp"

#include <bit>

#include "comm/native/native_mpi.hpp"
#include "comm/run/steps.hpp"

namespace libdpm::comm {
namespace {

constexpr int access_modes = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR;
constexpr int creation_modes = MPI_MODE_CREATE | MPI_MODE_EXCL;
/// The native MPI would act on these for this process alone.
constexpr int group_modes = MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_UNIQUE_OPEN | MPI_MODE_SEQUENTIAL;

/// The ranks may be on different MPIs, so they compare these and not the MPIs' own numbers.
std::int64_t portable_mode(int mode) {
  std::int64_t bits = 0;
  for (const int flag : {MPI_MODE_RDONLY, MPI_MODE_WRONLY, MPI_MODE_RDWR, MPI_MODE_CREATE, MPI_MODE_EXCL,
                         MPI_MODE_APPEND, MPI_MODE_DELETE_ON_CLOSE, MPI_MODE_UNIQUE_OPEN, MPI_MODE_SEQUENTIAL}) {
    bits = 2 * bits + ((mode & flag) != 0);
  }
  return bits;
}

std::int64_t portable_whence(int whence) {
  return whence == MPI_SEEK_SET ? 1 : whence == MPI_SEEK_CUR ? 2 : whence == MPI_SEEK_END ? 3 : 0;
}

void check_mode(int mode) {
  if (std::popcount(static_cast<unsigned>(mode & access_modes)) != 1) {
    fail(Failure::amode, "the mode must have exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR");
  }
  if ((mode & MPI_MODE_RDONLY) && (mode & creation_modes)) {
    fail(Failure::amode, "MPI_MODE_RDONLY goes with neither MPI_MODE_CREATE nor MPI_MODE_EXCL");
  }
  if ((mode & MPI_MODE_RDWR) && (mode & MPI_MODE_SEQUENTIAL)) {
    fail(Failure::amode, "MPI_MODE_RDWR does not go with MPI_MODE_SEQUENTIAL");
  }
}

}  // namespace

void File::agree_on(const Problem& problem) {
  agree(communicator_->shape(), communicator_->next_scope(), problem).finish(communicator_->engine(), Expecting::data);
}

void File::on_first(auto&& work) {
  on_all([&] {
    if (communicator_->rank() == 0) work();
  });
}

void File::require_same(std::int64_t value, const char* what) {
  struct {
    std::int64_t ones, zeros;
  } seen{value, ~value};
  perform(or_together(communicator_->shape(), buffer_over(seen)), communicator_->next_scope());
  if ((seen.ones & seen.zeros) != 0) fail(Failure::not_same, "the ranks differ in {}", what);
}

// Rank 0 goes first, so that it alone creates the file.
File::File(CommunicatorPtr communicator, MPI_Comm alone, std::string name, int mode, MPI_Info info)
    : communicator_(std::move(communicator)), name_(std::move(name)), mode_(mode), shared_pointer_(*communicator_) {
  require_same(portable_mode(mode), "the access mode");
  check_mode(mode);
  on_first([&] {
    open_here(alone, info);
    if (mode & MPI_MODE_APPEND) shared_pointer_.move_to(native_.position());
  });
  on_all([&] {
    if (!native_.is_open()) open_here(alone, info);
  });
}

void File::open_here(MPI_Comm alone, MPI_Info info) {
  native_.open(alone, name_, mode_ & ~group_modes & ~(communicator_->rank() == 0 ? 0 : creation_modes), info);
  if ((mode_ & (MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL)) || communicator_->size() == 1) return;
  // Now, since the name may later mean another file. Without it, each rank writes by itself.
  problem_of([&] { bytes_.open(alone, name_, MPI_MODE_RDWR, info); });
}

void File::close() {
  aggregator_.reset();
  const Problem first = problem_of([&] { bytes_.close(); }), second = problem_of([&] { native_.close(); });
  const Problem problem = problem_of([&] { agree_on(first ? first : second); });
  if (mode_ & MPI_MODE_DELETE_ON_CLOSE) on_first([&] { NativeFile::remove(name_); });
  if (problem) throw Error(*problem);
}

void File::set_view(MPI_Offset displacement, MPI_Datatype unit, MPI_Datatype file_type, const char* representation,
                    MPI_Info info) {
  aggregator_.reset();
  // Every rank is done with the shared pointer before any reads it.
  agree_on({});
  on_all([&] {
    if ((displacement == MPI_DISPLACEMENT_CURRENT) != ((mode_ & MPI_MODE_SEQUENTIAL) != 0)) {
      fail(Failure::argument, "a sequential file takes MPI_DISPLACEMENT_CURRENT, and no other file does");
    }
    if (representation == nullptr) fail(Failure::argument, "the data representation is a null pointer");
    if (displacement == MPI_DISPLACEMENT_CURRENT) {
      NATIVE_CALL(MPI_File_get_byte_offset, native_.get(), shared_position(), &displacement);
    }
    NATIVE_CALL(MPI_File_set_view, native_.get(), displacement, unit, file_type, representation, info);
    NATIVE_CALL(MPI_Type_size_x, unit, &unit_size_);
  });
  on_first([&] { shared_pointer_.move_to(0); });
  std::optional<View> view;
  if (bytes_.is_open() && std::string_view(representation) == "native") {
    problem_of([&] { view.emplace(displacement, layout_of(file_type)); });
  }
  aggregator_ = Aggregator::create(*communicator_, bytes_, view);
}

void File::require_random_access() const {
  if (mode_ & MPI_MODE_SEQUENTIAL) {
    fail(Failure::unsupported_operation, "the file was opened with MPI_MODE_SEQUENTIAL");
  }
}

MPI_Offset File::end_of_view() const {
  const MPI_Offset own = native_.position();
  native_.seek(0, MPI_SEEK_END);
  const MPI_Offset end = native_.position();
  native_.seek(own, MPI_SEEK_SET);
  return end;
}

void File::seek_shared(MPI_Offset offset, int whence) {
  require_random_access();
  require_same(offset, "the offset");
  require_same(portable_whence(whence), "whence");
  if (portable_whence(whence) == 0) {
    fail(Failure::argument, "whence is {}, which is none of MPI_SEEK_SET, MPI_SEEK_CUR and MPI_SEEK_END", whence);
  }
  on_first([&] {
    offset += whence == MPI_SEEK_CUR ? shared_position() : whence == MPI_SEEK_END ? end_of_view() : 0;
    if (offset < 0) fail(Failure::argument, "the position would be negative ({})", offset);
    shared_pointer_.move_to(offset);
  });
}

void File::set_atomicity(bool is_atomic) {
  require_same(is_atomic, "the flag");
  on_all([&] { NATIVE_CALL(MPI_File_set_atomicity, native_.get(), is_atomic); });
  is_atomic_ = is_atomic;
}

void File::set_info(MPI_Info info) {
  on_all([&] { NATIVE_CALL(MPI_File_set_info, native_.get(), info); });
}

void File::set_size(MPI_Offset size) {
  require_random_access();
  require_same(size, "the size");
  on_first([&] { NATIVE_CALL(MPI_File_set_size, native_.get(), size); });
}

void File::preallocate(MPI_Offset size) {
  require_random_access();
  require_same(size, "the size");
  on_first([&] { NATIVE_CALL(MPI_File_preallocate, (bytes_.is_open() ? bytes_ : native_).get(), size); });
}

void File::sync() {
  on_all([&] {
    if (bytes_.is_open()) NATIVE_CALL(MPI_File_sync, bytes_.get());
    NATIVE_CALL(MPI_File_sync, native_.get());
  });
}

}  // namespace libdpm::comm
