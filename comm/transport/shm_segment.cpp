#include "comm/transport/shm_segment.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include "rte/base/error.hpp"

namespace libdpm::comm::shm {

rte::Descriptor create_segment(std::size_t size) {
  rte::Descriptor segment(memfd_create("libdpm-shm", MFD_CLOEXEC));
  if (!segment || ftruncate(segment.get(), static_cast<off_t>(size)) != 0) {
    fail_system(Failure::other, "make shared memory");
  }
  return segment;
}

void Unmap::operator()(void* start) const { munmap(start, size); }

void* map_segment(const rte::Descriptor& segment, std::size_t size) {
  struct stat facts {};
  if (fstat(segment.get(), &facts) != 0 || static_cast<std::size_t>(facts.st_size) != size) {
    fail(Failure::other, "the shared memory does not have {} bytes", size);
  }
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, segment.get(), 0);
  if (start == MAP_FAILED) fail_system(Failure::no_memory, "map shared memory");
  madvise(start, size, MADV_DONTFORK);
  return start;
}

}  // namespace libdpm::comm::shm
