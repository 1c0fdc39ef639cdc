#include "rte/names/record_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "rte/base/error.hpp"
#include "rte/hosts/hosts.hpp"
#include "rte/names/shared_folder.hpp"

namespace libdpm::rte {
namespace {

constexpr off_t exclusion_byte = 0;
constexpr off_t publisher_byte = 1;
constexpr std::size_t record_limit = 3 * name_length_limit;

/// Each needs another host to have removed the file just then.
constexpr int stale_handle_limit = 100;

/// NFS's way to say that another host has removed an open file.
struct StaleHandle : Error {
  using Error::Error;
};

[[noreturn]] void fail_on(std::string_view action, const std::string& path) {
  const int number = errno;
  if (number == ESTALE) throw StaleHandle(Failure::other, fmt::format("the name record {} is stale", quote(path)));
  const Failure failure = number == ENOSPC ? Failure::no_space : number == EDQUOT ? Failure::quota : Failure::other;
  fail(failure, "cannot {} a name record: {}: {}", action, system_message(number), quote(path));
}

/// Locks of open files rather than of processes, so that threads exclude each other too. Returns the type of the lock
/// in the way, for F_OFD_GETLK.
short lock(const Descriptor& file, int command, short type, off_t byte, const std::string& path) {
  struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  while (::fcntl(file.get(), command, &range) != 0) {
    if (errno == ENOLCK || errno == ENOSYS || errno == EOPNOTSUPP) {
      fail(Failure::other, "the file system of {} grants no locks: set DPM_NAME_DIR to a folder on one that does",
           quote(path));
    }
    if (errno != EINTR) fail_on("lock", path);
  }
  return range.l_type;
}

bool is_same_file(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

}  // namespace

std::optional<RecordFile> RecordFile::acquire(const std::string& path, int flags) {
  for (int stale_handles = 0;;) try {
      refresh_path(path);
      Descriptor file(::open(path.c_str(), flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, S_IRUSR | S_IWUSR));
      if (!file && errno == ENOENT && (flags & O_CREAT) == 0) return {};
      struct stat opened {};
      if (!file || ::fstat(file.get(), &opened) != 0) fail_on("open", path);
      if (opened.st_uid != ::geteuid() || !S_ISREG(opened.st_mode)) {
        fail(Failure::other, "the name record {} is not a file of this user's", quote(path));
      }
      lock(file, F_OFD_SETLKW, F_WRLCK, exclusion_byte, path);
      // Whoever had it before may have removed it.
      refresh_path(path);
      struct stat named {};
      if (::lstat(path.c_str(), &named) == 0 && is_same_file(opened, named)) return RecordFile(path, std::move(file));
    } catch (const StaleHandle&) {
      if (++stale_handles == stale_handle_limit) throw;
    }
}

std::optional<RecordFile> RecordFile::open(const std::string& path) { return acquire(path, 0); }

RecordFile RecordFile::open_or_create(const std::string& path) { return acquire(path, O_CREAT).value(); }

std::optional<NameRecord> RecordFile::live_record() const {
  Bytes bytes(record_limit);
  const ssize_t size = ::pread(file_.get(), bytes.data(), bytes.size(), 0);
  if (size < 0) fail_on("read", path_);
  std::optional<NameRecord> record = parse_record(ByteView(bytes).first(size));
  if (!record || record->persistence == Persistence::indefinite) return record;
  if (lock(file_, F_OFD_GETLK, F_WRLCK, publisher_byte, path_) != F_UNLCK) return record;
  // Where its lock cannot be seen, a publisher must count as alive.
  return record->host != this_host_name() && has_local_locks(file_.get()) ? record : std::nullopt;
}

Descriptor RecordFile::publish(const NameRecord& record) && {
  try {
    if (::ftruncate(file_.get(), 0) != 0) fail_on("write", path_);
    const Bytes bytes = format_record(record);
    for (ByteView rest = bytes; !rest.empty();) {
      const ssize_t written = ::write(file_.get(), rest.data(), rest.size());
      if (written < 0) fail_on("write", path_);
      rest = rest.subspan(written);
    }
    // Otherwise it is the unlocking that sends the bytes to the file server.
    if (has_local_locks(file_.get()) && ::fdatasync(file_.get()) != 0) fail_on("write", path_);
    lock(file_, F_OFD_SETLK, F_WRLCK, publisher_byte, path_);
    lock(file_, F_OFD_SETLK, F_UNLCK, exclusion_byte, path_);
  } catch (const Error&) {
    ::unlink(path_.c_str());
    throw;
  }
  return std::move(file_);
}

void RecordFile::remove() const {
  if (::unlink(path_.c_str()) != 0 && errno != ENOENT) fail_on("remove", path_);
}

void RecordFile::clear_away() const {
  // Where its lock cannot be seen, another host may be about to write an empty file.
  struct stat status {};
  if (::fstat(file_.get(), &status) != 0 || status.st_size > 0 || !has_local_locks(file_.get())) remove();
}

bool RecordFile::is(const Descriptor& descriptor) const {
  struct stat one {};
  struct stat other {};
  return ::fstat(file_.get(), &one) == 0 && ::fstat(descriptor.get(), &other) == 0 && is_same_file(one, other);
}

}  // namespace libdpm::rte
