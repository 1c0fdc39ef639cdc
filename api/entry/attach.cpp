#include "api/entry/attach.h"

#include "comm/native/native_mpi.hpp"
#include "rte/installation/installation.hpp"

void dpm_attach(void* (*find)(const char*), const char* library, bool is_open_mpi) {
  using namespace libdpm;
  comm::find_native_symbols_with(find);
  rte::note_native_mpi(is_open_mpi ? rte::MpiFamily::openmpi : rte::MpiFamily::mpich, library);
}
