#include "api/entry/attach.h"

#include "comm/host/host.hpp"
#include "rte/launch/installation.hpp"

void dpm_attach(void* (*find)(const char*), const char* library, bool is_open_mpi) {
  using namespace libdpm;
  comm::find_native_symbols_with(find);
  rte::note_native_mpi(is_open_mpi ? rte::HostMpi::openmpi : rte::HostMpi::mpich, library);
}
