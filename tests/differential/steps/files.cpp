// MPI-IO: views, every way to read and to write, shared pointers and open modes.

#include <filesystem>
#include <fstream>

#include "differential/collective.hpp"

namespace {

/// A name in the working folder that no other communicator is using. The file may begin with some contents.
class Scratch {
 public:
  Scratch(Trial& trial, int size, bool has_holes = false) : trial_(trial) {
    int leader = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &leader);
    const Region contents(MPI_BYTE, size, size);
    defined_ = has_holes ? contents.bytes.size() : SIZE_MAX;
    if (trial.rank == 0) std::filesystem::remove(name_for(leader));
    if (trial.rank == 0 && size > 0) {
      std::ofstream(name_for(leader)).write(reinterpret_cast<const char*>(contents.bytes.data()), size);
    }
    MPI_Bcast(&leader, 1, MPI_INT, 0, trial.comm);
    name_ = name_for(leader);
  }

  /// Notes what is in the file, which is closed.
  ~Scratch() {
    MPI_Barrier(trial_.comm);
    if (trial_.rank != 0) return;
    const bool exists = std::filesystem::exists(name_);
    Region contents(MPI_BYTE, exists ? std::filesystem::file_size(name_) : 0, 0);
    std::ifstream(name_).read(static_cast<char*>(contents.base()), contents.bytes.size());
    trial_.note("the file's size is", exists ? static_cast<long>(std::filesystem::file_size(name_)) : -1);
    // What a write past the end leaves in its holes is undefined.
    if (contents.bytes.size() <= defined_) trial_.note("the file", contents);
    std::filesystem::remove(name_);
  }

  /// On a copy of the communicator without its topology, since Open MPI crashes on some grids.
  int open(int mode, MPI_File& file) const {
    MPI_Comm plain = MPI_COMM_NULL;
    MPI_Comm_split(trial_.comm, 0, 0, &plain);
    const int code = MPI_File_open(plain, name_.c_str(), mode, MPI_INFO_NULL, &file);
    MPI_Comm_free(&plain);
    return code;
  }

 private:
  static std::string name_for(int leader) { return "differential" + std::to_string(leader) + ".data"; }

  Trial& trial_;
  std::string name_;
  std::size_t defined_;
};

/// Items in memory that make up a number of ints.
struct Memory {
  Memory(Trial& trial, MPI_Datatype item, int most_ints)
      : type(item), count(most_ints * 4 / Bounds(item).size), region(trial.region(type, count)) {}

  int ints() const { return count * Bounds(type).size / 4; }

  MPI_Datatype type;
  int count;
  Region region;
};

/// Nothing wilder, since ROMIO overruns buffers of some types.
MPI_Datatype roll_item_type(Trial& trial) {
  if (trial.dice.one_in(2)) return MPI_INT;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(trial.dice.between(1, 3), 2, 3, MPI_INT, &type);
  return trial.types.keep(type);
}

/// The ranks take turns in the file, with blocks of ints that may leave holes.
MPI_Datatype roll_file_type(Trial& trial) {
  const int length = trial.dice.pick({1, 3, 64, 5000}), blocks = trial.dice.between(1, 3);
  const int stride = length * trial.size + (trial.dice.one_in(3) ? 2 : 0);
  const int share = trial.dice.permutation(trial.size)[trial.rank];
  std::vector<int> places(blocks);
  for (int block = 0; block < blocks; ++block) places[block] = block * stride + share * length;
  MPI_Datatype tile = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(blocks, length, places.data(), MPI_INT, &tile);
  MPI_Type_create_resized(trial.types.keep(tile), 0, blocks * stride * 4, &tile);
  return trial.types.keep(tile);
}

void note_moved(Trial& trial, int code, const MPI_Status& status) {
  int ints = 0;
  if (trial.outcome("access", code)) MPI_Get_count(&status, MPI_INT, &ints);
  trial.note("ints moved", ints);
}

void make_visible(Trial& trial, MPI_File file) {
  // Waiting for the disk is slow, and on one host not needed.
  if (trial.dice.one_in(20)) CALL(MPI_File_sync(file));
  MPI_Barrier(trial.comm);
}

/// Reads or writes at `offset` in a random one of the ten forms. The native MPI always takes an independent, blocking
/// one.
#define ACCESS(verb, file, offset, memory)                                                              \
  [&] {                                                                                                 \
    const int rolled = trial.dice.below(10), form = trial.on_native_mpi ? rolled % 2 : rolled;          \
    const auto [data, count, type] = std::tuple((memory).region.base(), (memory).count, (memory).type); \
    MPI_Request request = MPI_REQUEST_NULL;                                                             \
    MPI_Status status{};                                                                                \
    int code = form % 2 == 1 ? MPI_File_seek(file, offset, MPI_SEEK_SET) : MPI_SUCCESS;                 \
    if (form == 0) code = MPI_File_##verb##_at(file, offset, data, count, type, &status);               \
    if (form == 1) code = MPI_File_##verb(file, data, count, type, &status);                            \
    if (form == 2) code = LARGE(MPI_File_##verb##_at_all)(file, offset, data, count, type, &status);    \
    if (form == 3) code = MPI_File_##verb##_all(file, data, count, type, &status);                      \
    if (form == 4) code = MPI_File_i##verb##_at(file, offset, data, count, type, &request);             \
    if (form == 5) code = LARGE(MPI_File_i##verb)(file, data, count, type, &request);                   \
    if (form == 6) code = MPI_File_i##verb##_at_all(file, offset, data, count, type, &request);         \
    if (form == 7) code = MPI_File_i##verb##_all(file, data, count, type, &request);                    \
    if (form == 8) code = MPI_File_##verb##_at_all_begin(file, offset, data, count, type);              \
    if (form == 9) code = MPI_File_##verb##_all_begin(file, data, count, type);                         \
    if (form == 8 && code == MPI_SUCCESS) code = MPI_File_##verb##_at_all_end(file, data, &status);     \
    if (form == 9 && code == MPI_SUCCESS) code = MPI_File_##verb##_all_end(file, data, &status);        \
    if (request != MPI_REQUEST_NULL) code = MPI_Wait(&request, &status);                                \
    note_moved(trial, code, status);                                                                    \
  }()

/// The same at the shared pointer, in the order of the ranks: together, or taking turns.
#define ACCESS_IN_ORDER(verb, file, memory)                                                             \
  [&] {                                                                                                 \
    const int rolled = trial.dice.below(4), form = trial.on_native_mpi ? 2 : rolled;                    \
    const auto [data, count, type] = std::tuple((memory).region.base(), (memory).count, (memory).type); \
    MPI_Request request = MPI_REQUEST_NULL;                                                             \
    MPI_Status status{};                                                                                \
    int code = MPI_SUCCESS;                                                                             \
    if (form == 0) code = MPI_File_##verb##_ordered(file, data, count, type, &status);                  \
    if (form == 1) code = LARGE(MPI_File_##verb##_ordered_begin)(file, data, count, type);              \
    if (form == 1 && code == MPI_SUCCESS) code = MPI_File_##verb##_ordered_end(file, data, &status);    \
    for (int turn = 0; form >= 2 && turn <= trial.size; ++turn) {                                       \
      MPI_Barrier(trial.comm);                                                                          \
      if (turn != trial.rank) continue;                                                                 \
      if (form == 2) code = MPI_File_##verb##_shared(file, data, count, type, &status);                 \
      if (form == 3) code = MPI_File_i##verb##_shared(file, data, count, type, &request);               \
      if (request != MPI_REQUEST_NULL) code = MPI_Wait(&request, &status);                              \
    }                                                                                                   \
    note_moved(trial, code, status);                                                                    \
  }()

void note_positions(Trial& trial, MPI_File file) {
  MPI_Offset own = 0, byte = 0, shared = 0, size = 0;
  CALL(MPI_File_get_position(file, &own));
  CALL(MPI_File_get_byte_offset(file, own, &byte));
  CALL(MPI_File_get_position_shared(file, &shared));
  CALL(MPI_File_get_size(file, &size));
  trial.note("position, byte, shared position, size", std::vector{int(own), int(byte), int(shared), int(size)});
  MPI_Barrier(trial.comm);
}

}  // namespace

STEP(file_views, 2) {
  if (trial.inter) return;
  Dice& dice = trial.dice;
  // The largest displacement and the largest size each make a write cross a stripe's end.
  const int start = dice.one_in(10) ? (1 << 20) - 40 : dice.pick({0, 12}),
            most = dice.one_in(15) ? 150'000 : dice.pick({0, 50, 50, 5000});
  const Scratch scratch(trial, dice.one_in(3) ? dice.pick({0, 1000}) : start + (most + 6000) * 4 * (trial.size + 2),
                        true);
  MPI_File file = MPI_FILE_NULL;
  CALL(scratch.open(MPI_MODE_RDWR | MPI_MODE_CREATE, file));
  if (dice.one_in(5)) CALL(MPI_File_set_atomicity(file, 1));
  for (int time = dice.between(1, 2); time > 0; --time) {
    CALL(MPI_File_set_view(file, start, MPI_INT, roll_file_type(trial), "native", MPI_INFO_NULL));
    const int offset = dice.numbers(trial.size, 0, dice.pick({0, 100}))[trial.rank];
    const int ints = dice.numbers(trial.size, dice.one_in(2) ? most : 0, most)[trial.rank];
    Memory out(trial, roll_item_type(trial), ints);
    ACCESS(write, file, offset, out);
    make_visible(trial, file);
    note_positions(trial, file);
    Memory in(trial, roll_item_type(trial), out.ints());
    ACCESS(read, file, offset, in);
    trial.note("what was read", in.region);
    note_positions(trial, file);
  }
  CALL(MPI_File_close(&file));
}

STEP(file_shared_pointer, 1) {
  if (trial.inter) return;
  Dice& dice = trial.dice;
  const Scratch scratch(trial, 400 * dice.between(1, 3));
  MPI_File file = MPI_FILE_NULL;
  const bool appends = dice.one_in(3);
  CALL(scratch.open(MPI_MODE_RDWR | (appends ? MPI_MODE_APPEND : 0), file));
  note_positions(trial, file);
  if (!appends) CALL(MPI_File_set_view(file, 8 * dice.below(3), MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  const int ints = dice.numbers(trial.size, 1, 300)[trial.rank];
  Memory out(trial, MPI_INT, ints);
  ACCESS_IN_ORDER(write, file, out);
  make_visible(trial, file);
  note_positions(trial, file);
  CALL(MPI_File_seek_shared(file, -1, MPI_SEEK_CUR));
  note_positions(trial, file);
  CALL(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
  Memory in(trial, MPI_INT, ints);
  ACCESS_IN_ORDER(read, file, in);
  trial.note("what was read", in.region);
  note_positions(trial, file);
  CALL(MPI_File_close(&file));
}

STEP(file_modes, 1) {
  if (trial.inter) return;
  Dice& dice = trial.dice;
  const int size = dice.pick({0, 500});
  const Scratch scratch(trial, size);
  int mode = dice.pick({MPI_MODE_RDONLY, MPI_MODE_WRONLY, MPI_MODE_RDWR, MPI_MODE_RDWR | MPI_MODE_WRONLY}) |
             dice.pick({0, MPI_MODE_CREATE, MPI_MODE_CREATE, MPI_MODE_CREATE | MPI_MODE_EXCL}) |
             dice.pick({0, 0, MPI_MODE_DELETE_ON_CLOSE, MPI_MODE_UNIQUE_OPEN});
  // Open MPI would delete the file that it refuses to open.
  if ((mode & MPI_MODE_EXCL) != 0) mode &= ~MPI_MODE_DELETE_ON_CLOSE;
#if defined(MPICH) && MPICH_NUMVERSION >= 50000000
  // Only one rank of MPICH 5 learns that the file exists. The others get a code that is not valid.
  if (size > 0) mode &= ~MPI_MODE_EXCL;
#endif
  trial.note("mode", mode);
  MPI_File file = MPI_FILE_NULL;
  if (!CALL(scratch.open(mode, file))) return;
  int reported = 0;
  MPI_Group group = MPI_GROUP_NULL;
  CALL(MPI_File_get_amode(file, &reported));
  CALL(MPI_File_get_group(file, &group));
  trial.note("mode", reported);
  trial.note_group("the file's group", group);
  MPI_Group_free(&group);
  if ((mode & MPI_MODE_RDONLY) == 0) CALL(MPI_File_set_size(file, dice.below(1000)));
  note_positions(trial, file);
  CALL(MPI_File_close(&file));
}
