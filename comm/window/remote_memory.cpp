#include "comm/window/remote_memory.hpp"

#include <sys/uio.h>

#include <cerrno>

#include "rte/base/error.hpp"

namespace libdpm::comm::rma {
namespace {

static_assert(sizeof(Extent) == sizeof(iovec) && offsetof(Extent, size) == offsetof(iovec, iov_len));

void copy(decltype(process_vm_readv) call, const RemoteMemory& other, const Portion& portion, const std::byte* here) {
  const iovec local{const_cast<std::byte*>(here), portion.size};
  const auto* remote = reinterpret_cast<const iovec*>(portion.extents.data());
  const ssize_t copied = call(other.process, &local, 1, remote, portion.extents.size(), 0);
  if (copied == static_cast<ssize_t>(portion.size)) return;
  if (copied >= 0 || errno == EFAULT) {
    fail(Failure::buffer, "the buffer, or the window's memory on rank {}, is not there or is read-only", other.rank);
  }
  if (errno == ESRCH) fail(Failure::process_aborted, "the process of rank {} has ended", other.rank);
  fail_system(Failure::other, fmt::format("reach the memory of rank {}", other.rank));
}

}  // namespace

void RemoteMemory::read(const Portion& portion, std::byte* out) const { copy(process_vm_readv, *this, portion, out); }
void RemoteMemory::write(const Portion& portion, const std::byte* in) const {
  copy(process_vm_writev, *this, portion, in);
}

}  // namespace libdpm::comm::rma
