#include "comm/window/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "comm/run/steps.hpp"
#include "rte/base/descriptor.hpp"

namespace libdpm::comm::rma {
namespace {

/// Pages are found when they are first touched, so the kernel would accept any size, and kill the program later.
void check_room(std::size_t size) {
  struct sysinfo host {};
  sysinfo(&host);
  const std::size_t room = (host.totalram + host.totalswap) * host.mem_unit;
  if (size > room) fail(Failure::no_memory, "the window needs {} bytes, and the host has {}", size, room);
}

rte::Descriptor create_memory(std::size_t size) {
  check_room(size);
  rte::Descriptor file(memfd_create("libdpm-window", MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    fail_system(Failure::rma_shared, "make shared memory");
  }
  return file;
}

/// Where other processes find a descriptor.
struct Source {
  pid_t process = 0;
  int descriptor = -1;

  rte::Descriptor open() const {
    rte::Descriptor file(::open(fmt::format("/proc/{}/fd/{}", process, descriptor).c_str(), O_RDWR | O_CLOEXEC));
    if (!file) fail_system(Failure::rma_shared, "open the shared memory of rank 0");
    return file;
  }
};

}  // namespace

std::size_t round_up_to_pages(std::size_t size) {
  const std::size_t page = sysconf(_SC_PAGESIZE);
  return (size + page - 1) / page * page;
}

Mapping::Mapping(std::size_t size, int flags, int descriptor) : size_(size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (start == MAP_FAILED) fail_system(Failure::no_memory, fmt::format("map {} bytes", size));
  start_ = static_cast<std::byte*>(start);
}

Mapping::~Mapping() {
  if (start_ != nullptr) munmap(start_, size_);
}

Mapping Mapping::of_own(std::size_t size) {
  check_room(size);
  return size == 0 ? Mapping() : Mapping(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

Mapping Mapping::shared_by(const Members& members, std::size_t size) {
  rte::Descriptor file;
  members.all_try([&] {
    if (members.rank() == 0) file = create_memory(size);
  });
  Source source{getpid(), file.get()};
  perform(bcast(members.shape(), buffer_over(source), 0), members.scope());
  Mapping mapping;
  members.all_try([&] {
    if (members.rank() != 0) file = source.open();
    mapping = Mapping(size, MAP_SHARED, file.get());
  });
  return mapping;
}

}  // namespace libdpm::comm::rma
