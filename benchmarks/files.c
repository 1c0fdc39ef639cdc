/* Collective writes to a file in the working folder: files world|SIZE. Times are in microseconds. */
#include "measure.h"

enum { bytes_per_rank = 4 << 20 };

static MPI_File file;
static char* data;

static void write_all(void) { MPI_File_write_at_all(file, 0, data, bytes_per_rank, MPI_BYTE, MPI_STATUS_IGNORE); }

/* The ranks take turns in the file, with blocks of this size. */
static void measure(int block, MPI_Comm comm) {
  const int rank = rank_in(comm), size = size_of(comm);
  MPI_Datatype own, turn;
  MPI_Type_contiguous(block, MPI_BYTE, &own);
  MPI_Type_create_resized(own, 0, (MPI_Aint)block * size, &turn);
  MPI_Type_commit(&turn);
  MPI_File_open(comm, "benchmark.data", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                &file);
  MPI_File_set_view(file, (MPI_Offset)block * rank, MPI_BYTE, turn, "native", MPI_INFO_NULL);
  const double seconds = time_of(write_all, comm);

  char last = 0, figure[64];
  MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
  MPI_File_read_at(file, (MPI_Offset)bytes_per_rank * size - 1, &last, 1, MPI_BYTE, MPI_STATUS_IGNORE);
  require(last == size, "the file's last byte");
  snprintf(figure, sizeof figure, "write_all.%d", block);
  if (rank == 0) report(figure, seconds * 1e6);
  MPI_File_close(&file);
  MPI_Type_free(&turn);
  MPI_Type_free(&own);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm comm = open_arena(argv);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  data = memset(malloc(bytes_per_rank), rank_in(comm) + 1, bytes_per_rank);
  measure(bytes_per_rank, comm);
  measure(4 << 10, comm);
  measure(64, comm);
  return MPI_Finalize();
}
