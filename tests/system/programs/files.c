/* MPI-IO on a parent merged with two children: progress, atomicity, errors and death. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "merged.h"

static MPI_File open_on(MPI_Comm comm, const char* name, int mode) {
  MPI_File file;
  SUCCEED(MPI_File_open(comm, name, mode, MPI_INFO_NULL, &file));
  return file;
}

static MPI_File create_on(MPI_Comm comm) { return open_on(comm, "data", MPI_MODE_RDWR | MPI_MODE_CREATE); }

static long size_on_disk(const char* name) {
  struct stat facts;
  return stat(name, &facts) == 0 ? facts.st_size : -1;
}

/* Each of the three ranks sees every third int. */
static void deal_ints(MPI_File file, MPI_Comm all) {
  MPI_Datatype third;
  MPI_Type_create_resized(MPI_INT, 0, 3 * sizeof(int), &third);
  MPI_Type_commit(&third);
  SUCCEED(MPI_File_set_view(file, rank_in(all) * sizeof(int), MPI_INT, third, "native", MPI_INFO_NULL));
  MPI_Type_free(&third);
}

/* Rank 0, which keeps the pointer, stays outside MPI until the others have written all their records. */
static void shared_pointer_while_computing(void) {
  enum { RECORDS = 200 };
  MPI_Comm all = grow(2);
  MPI_File file = create_on(all);
  const int rank = rank_in(all);
  for (int record = 0; record < RECORDS && rank > 0; ++record) {
    const int fields[] = {rank, record};
    SUCCEED(MPI_File_write_shared(file, fields, 2, MPI_INT, MPI_STATUS_IGNORE));
  }
  if (rank > 0) write_file(rank == 1 ? "one" : "two", "done");
  await_file("one");
  await_file("two");
  SUCCEED(MPI_File_sync(file));
  int records[2 * RECORDS][2], next[3] = {0};
  SUCCEED(MPI_File_read_at_all(file, 0, records, 4 * RECORDS, MPI_INT, MPI_STATUS_IGNORE));
  for (int index = 0; index < 2 * RECORDS; ++index) EXPECT(records[index][1] == next[records[index][0]]++);
  EXPECT(next[1] == RECORDS && next[2] == RECORDS);

  MPI_Offset position = 0;
  SUCCEED(MPI_File_seek_shared(file, -8, MPI_SEEK_END));
  EXPECT(MPI_File_get_position_shared(file, &position) == MPI_SUCCESS && position == sizeof records - 8);
  EXPECT(MPI_File_get_position(file, &position) == MPI_SUCCESS && position == 0);
  EXPECT(MPI_File_close(&file) == MPI_SUCCESS && file == MPI_FILE_NULL);
}

/* All write and read the same scattered ints, and nobody ever sees a mixture. */
static void atomic_mode(void) {
  enum { INTS = 64 };
  MPI_Comm all = grow(2);
  MPI_File file = create_on(all);
  MPI_Datatype scattered;
  MPI_Type_vector(INTS, 1, 3000, MPI_INT, &scattered);
  MPI_Type_commit(&scattered);
  SUCCEED(MPI_File_set_view(file, 0, MPI_INT, scattered, "native", MPI_INFO_NULL));
  int flag = 0, values[INTS];
  SUCCEED(MPI_File_set_atomicity(file, 1));
  EXPECT(MPI_File_get_atomicity(file, &flag) == MPI_SUCCESS && flag);
  for (int round = 0; round < 40; ++round) {
    MPI_Request request;
    for (int index = 0; index < INTS; ++index) values[index] = 3 * round + rank_in(all);
    SUCCEED(MPI_File_iwrite_at(file, 0, values, INTS, MPI_INT, &request));
    SUCCEED(MPI_Wait(&request, MPI_STATUS_IGNORE));
    SUCCEED(MPI_File_read_at(file, 0, values, INTS, MPI_INT, MPI_STATUS_IGNORE));
    for (int index = 1; index < INTS; ++index) EXPECT(values[index] == values[0]);
  }
  MPI_Type_free(&scattered);
  SUCCEED(MPI_File_close(&file));
}

static void modes_act_once(void) {
  MPI_Comm all = grow(2);
  const char letter = 'a' + rank_in(all);
  MPI_File file = open_on(all, "log", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_SEQUENTIAL);
  SUCCEED(MPI_File_write_ordered(file, &letter, 1, MPI_CHAR, MPI_STATUS_IGNORE));
  SUCCEED(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL));
  SUCCEED(MPI_File_write_ordered(file, &letter, 1, MPI_CHAR, MPI_STATUS_IGNORE));
  EXPECT_ERROR(MPI_File_write_at(file, 0, &letter, 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_UNSUPPORTED_OPERATION,
               "SEQUENTIAL");
  SUCCEED(MPI_File_close(&file));

  file = open_on(all, "log", MPI_MODE_RDWR | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE);
  SUCCEED(MPI_File_write_ordered(file, &letter, 1, MPI_CHAR, MPI_STATUS_IGNORE));
  char text[16] = "";
  SUCCEED(MPI_File_read_at(file, 0, text, 9, MPI_CHAR, MPI_STATUS_IGNORE));
  EXPECT(strcmp(text, "abcabcabc") == 0);
  EXPECT(MPI_File_preallocate(file, 100) == MPI_SUCCESS && size_on_disk("log") == 100);
  EXPECT(MPI_File_set_size(file, 2) == MPI_SUCCESS && size_on_disk("log") == 2);
  EXPECT(MPI_File_close(&file) == MPI_SUCCESS && size_on_disk("log") == -1);
}

/* Ints that two ranks both write add up to the size of what lies between them, which must be kept. */
static void overlaps_and_holes(void) {
  MPI_Comm all = grow(2);
  MPI_File file = create_on(all);
  int values[30];
  for (int index = 0; index < 30; ++index) values[index] = -1;
  SUCCEED(MPI_File_write_at_all(file, 0, values, rank_in(all) == 0 ? 30 : 0, MPI_INT, MPI_STATUS_IGNORE));
  MPI_Datatype third;
  MPI_Type_create_resized(MPI_INT, 0, 3 * sizeof(int), &third);
  MPI_Type_commit(&third);
  SUCCEED(MPI_File_set_view(file, rank_in(all) == 0 ? 0 : 8, MPI_INT, third, "native", MPI_INFO_NULL));
  MPI_Type_free(&third);
  memset(values, 0, sizeof values);
  SUCCEED(MPI_File_write_all(file, values, 10, MPI_INT, MPI_STATUS_IGNORE));
  SUCCEED(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  SUCCEED(MPI_File_read_all(file, values, 30, MPI_INT, MPI_STATUS_IGNORE));
  for (int index = 0; index < 30; ++index) EXPECT(values[index] == (index % 3 == 1 ? -1 : 0));
  SUCCEED(MPI_File_close(&file));
}

static void bad_arguments(void) {
  MPI_Comm all = grow(2);
  const int rank = rank_in(all), creating = MPI_MODE_RDWR | MPI_MODE_CREATE;
  MPI_File file;
  EXPECT_ERROR(MPI_File_open(all, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE, "absent");
  EXPECT_ERROR(MPI_File_open(inter, "data", creating, MPI_INFO_NULL, &file), MPI_ERR_COMM, "intercommunicator");
  EXPECT_ERROR(MPI_File_open(all, "data", rank ? creating : MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_ERR_NOT_SAME,
               "access mode");
  write_file("kept", "precious");
  EXPECT_ERROR(
      MPI_File_open(all, rank == 2 ? "absent" : "kept", MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file),
      MPI_ERR_NO_SUCH_FILE, "absent");
  EXPECT(file == MPI_FILE_NULL && size_on_disk("kept") == 8);

  int value = 0;
  MPI_Request request;
  MPI_Offset position = -1;
  file = open_on(all, "kept", MPI_MODE_RDONLY);
  EXPECT_ERROR(MPI_File_write_all(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY, "RDONLY");
  EXPECT_ERROR(MPI_File_read_at_all(file, rank - 1, &value, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG, "negative");
  EXPECT_ERROR(MPI_File_read_ordered(file, &value, 1 - rank, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_COUNT, "negative");
  EXPECT_ERROR(MPI_File_read_all_end(file, &value, MPI_STATUS_IGNORE), MPI_ERR_IO, "no split");
  EXPECT_ERROR(MPI_File_seek_shared(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG, "negative");
  EXPECT(MPI_File_get_position_shared(file, &position) == MPI_SUCCESS && position == 0);
  SUCCEED(MPI_File_iread_all(file, &value, 1, rank == 1 ? MPI_DATATYPE_NULL : MPI_INT, &request));
  EXPECT_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TYPE, "MPI_DATATYPE_NULL");
  SUCCEED(MPI_File_close(&file));
}

/* The test has made "full" a link to /dev/full. */
static void full_disk(void) {
  MPI_Comm all = grow(2);
  MPI_File file = open_on(all, "full", MPI_MODE_WRONLY);
  const int values[4] = {0}, count = rank_in(all) == 1 ? 4 : 0;
  MPI_Request request;
  EXPECT_ERROR(MPI_File_write_all(file, values, count, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE, "No space");
  EXPECT_ERROR(MPI_File_write_ordered(file, values, count, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE, "No space");
  SUCCEED(MPI_File_iwrite_at_all(file, 0, values, count, MPI_INT, &request));
  EXPECT_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE, "No space");
  deal_ints(file, all);
  EXPECT_ERROR(MPI_File_write_all(file, values, 4, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE, "No space");
  MPI_File_close(&file);
  EXPECT(file == MPI_FILE_NULL && total(1, all) == 3);
}

static void external_representation(void) {
  MPI_Comm all = grow(2);
  MPI_File file = create_on(all);
  const int value = 0x61626330 + rank_in(all);
  SUCCEED(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL));
  SUCCEED(MPI_File_write_ordered(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
  EXPECT_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "unknown", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP, "");
  SUCCEED(MPI_File_close(&file));
}

static void left_open(void) {
  MPI_Comm all = grow(2);
  SUCCEED(MPI_File_write_ordered(create_on(all), "x", 1, MPI_CHAR, MPI_STATUS_IGNORE));
}

static MPI_File blamed;
static int blames;

static void blame(MPI_File* file, int* code, ...) {
  EXPECT(*code != MPI_SUCCESS);
  blamed = *file;
  ++blames;
}

static void handlers(void) {
  MPI_Comm all = grow(2);
  MPI_Errhandler handler, found;
  MPI_File file;
  MPI_File_create_errhandler(blame, &handler);
  SUCCEED(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
  EXPECT(MPI_File_open(all, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != MPI_SUCCESS);
  EXPECT(blames == 1 && blamed == MPI_FILE_NULL);
  file = create_on(all);
  EXPECT(MPI_File_get_errhandler(file, &found) == MPI_SUCCESS && found == handler);
  MPI_Errhandler_free(&found);
  MPI_Errhandler_free(&handler);
  EXPECT(MPI_File_set_size(file, -1) != MPI_SUCCESS && blames == 2 && blamed == file);
  EXPECT(MPI_File_call_errhandler(file, MPI_ERR_IO) == MPI_SUCCESS && blames == 3);
  SUCCEED(MPI_File_set_errhandler(file, MPI_ERRORS_RETURN));
  EXPECT(MPI_File_set_size(file, -1) != MPI_SUCCESS && blames == 3);
#ifdef MPI_ABI_VERSION
  EXPECT(MPI_File_fromint(MPI_File_toint(file)) == file);
#else
  EXPECT(MPI_File_f2c(MPI_File_c2f(file)) == file);
#endif
  SUCCEED(MPI_File_close(&file));
  SUCCEED(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
}

/* The child dies in the middle of an atomic write, and so with the lock: its file size limit sends it SIGXFSZ. */
static void peer_dies(void) {
  MPI_Comm all = grow(1), ordered;
  SUCCEED(MPI_Comm_split(all, 0, has_role("keeper") ? !is_child() : 0, &ordered));
  MPI_File file = create_on(ordered);
  SUCCEED(MPI_File_set_atomicity(file, 1));
  int value = 0;
  if (is_child()) {
    const struct rlimit none = {0, 0}, some = {1 << 30, 1 << 30};
    EXPECT(setrlimit(RLIMIT_CORE, &none) == 0 && setrlimit(RLIMIT_FSIZE, &some) == 0);
    signal(SIGXFSZ, SIG_DFL);
    MPI_File_write_at(file, 1 << 30, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
    EXPECT(!"the child lives on");
  }
  while (MPI_File_read_at(file, 0, &value, 1, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS) nap(1);
  EXPECT(MPI_File_write_shared(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  EXPECT(MPI_File_write_all(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  EXPECT(MPI_File_write_ordered(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  EXPECT(MPI_File_close(&file) != MPI_SUCCESS && file == MPI_FILE_NULL);
  announce("survived");
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(shared_pointer_while_computing),
                                SCENARIO(atomic_mode),
                                SCENARIO(modes_act_once),
                                SCENARIO(overlaps_and_holes),
                                SCENARIO(bad_arguments),
                                SCENARIO(full_disk),
                                SCENARIO(external_representation),
                                SCENARIO(left_open),
                                SCENARIO(handlers),
                                SCENARIO(peer_dies),
                                {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
