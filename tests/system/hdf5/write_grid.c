/* A parent and two children write a grid with parallel HDF5, each every third column. A cell holds its own index. */
#include <hdf5.h>

#include "../programs/merged.h"

enum { RANKS = 3, ROWS = 500, OWN_COLUMNS = 400 };

static void write_data_set(hid_t file, const char* name, hid_t creation, int rank) {
  static int cells[ROWS * OWN_COLUMNS];
  for (int index = 0; index < ROWS * OWN_COLUMNS; ++index) cells[index] = index * RANKS + rank;
  const hsize_t whole[] = {ROWS, RANKS * OWN_COLUMNS}, own[] = {ROWS, OWN_COLUMNS};
  const hsize_t first[] = {0, rank}, stride[] = {1, RANKS};
  const hid_t in_file = H5Screate_simple(2, whole, NULL), in_memory = H5Screate_simple(2, own, NULL);
  const hid_t set = H5Dcreate2(file, name, H5T_NATIVE_INT, in_file, H5P_DEFAULT, creation, H5P_DEFAULT);
  const hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
  H5D_mpio_actual_io_mode_t mode = H5D_MPIO_NO_COLLECTIVE;
  EXPECT(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, first, stride, own, NULL) >= 0);
  EXPECT(H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE) >= 0);
  EXPECT(H5Dwrite(set, H5T_NATIVE_INT, in_memory, in_file, transfer, cells) >= 0);
  EXPECT(H5Pget_mpio_actual_io_mode(transfer, &mode) >= 0 && mode != H5D_MPIO_NO_COLLECTIVE);
  EXPECT(H5Pclose(transfer) >= 0 && H5Dclose(set) >= 0 && H5Sclose(in_memory) >= 0 && H5Sclose(in_file) >= 0);
}

static void write_grid(void) {
  MPI_Comm all = grow(RANKS - 1);
  const hid_t access = H5Pcreate(H5P_FILE_ACCESS), chunked = H5Pcreate(H5P_DATASET_CREATE);
  const hsize_t chunk[] = {100, 300};
  EXPECT(H5Pset_fapl_mpio(access, all, MPI_INFO_NULL) >= 0 && H5Pset_chunk(chunked, 2, chunk) >= 0);
  const hid_t file = H5Fcreate("grid.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access);
  EXPECT(file >= 0);
  write_data_set(file, "contiguous", H5P_DEFAULT, rank_in(all));
  write_data_set(file, "chunked", chunked, rank_in(all));
  EXPECT(H5Fclose(file) >= 0 && H5Pclose(chunked) >= 0 && H5Pclose(access) >= 0);
}

int main(int argc, char** argv) {
  const Scenario scenarios[] = {SCENARIO(write_grid), {NULL, NULL}};
  return run_scenario(argc, argv, scenarios);
}
