#pragma once

// The way to libfabric. It exports a handful of functions; the others are inline, and go through its objects.

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <memory>
#include <string_view>

#include "comm/native/native_mpi.hpp"

/// libfabric's exported function of that name: OFI(fi_version)().
#define OFI(function) (::libdpm::comm::cached_entry<decltype(function), #function, ::libdpm::comm::find_in_ofi>())

namespace libdpm::comm {

/// Throws an Error if libfabric cannot be loaded.
void* find_in_ofi(const char* name);

/// Throws an Error if the result is negative.
void check_ofi(ssize_t result, std::string_view action);

struct OfiClose {
  void operator()(fi_info* info) const { OFI(fi_freeinfo)(info); }
  void operator()(auto* object) const { fi_close(&object->fid); }
};

template <class Object>
using OfiPtr = std::unique_ptr<Object, OfiClose>;

}  // namespace libdpm::comm
