#include "rte/remote/file_staging.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "rte/base/error.hpp"

namespace libdpm::rte {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t part_size = 1 << 20;

shim::StagedFile describe_file(const std::string& path, const struct stat& facts) {
  return {.name = fs::path(path).filename(),
          .size = static_cast<std::uint64_t>(facts.st_size),
          .modified_seconds = facts.st_mtim.tv_sec,
          .modified_nanoseconds = facts.st_mtim.tv_nsec,
          .mode = facts.st_mode & ACCESSPERMS};
}

bool is_there(const shim::StagedFile& file, const std::string& path) {
  struct stat facts {};
  if (::stat(path.c_str(), &facts) != 0) return false;
  const shim::StagedFile found = describe_file(path, facts);
  return found.size == file.size && found.modified_seconds == file.modified_seconds &&
         found.modified_nanoseconds == file.modified_nanoseconds;
}

}  // namespace

FileStaging::FileStaging(const ProgramSpec& program) {
  if (program.ships_executable) add(program.executable, true);
  for (const std::string& path : program.shipped_files) add(path, false);
}

void FileStaging::add(const std::string& path, bool is_executable) {
  const Descriptor& file = files_.emplace_back(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat facts {};
  if (!file || ::fstat(file.get(), &facts) != 0) fail_system(Failure::spawn, "preload " + quote(path));
  manifest_.push_back(describe_file(path, facts));
  manifest_.back().is_executable = is_executable;
}

shim::FilePart FileStaging::read(const shim::Fetch& fetch) const {
  if (fetch.file >= files_.size()) fail(Failure::other, "there is no file {} to preload", fetch.file);
  const shim::StagedFile& file = manifest_[fetch.file];
  std::string bytes(std::min(part_size, file.size - std::min(fetch.offset, file.size)), '\0');
  const ssize_t size = ::pread(files_[fetch.file].get(), bytes.data(), bytes.size(), static_cast<off_t>(fetch.offset));
  if (size < 0) fail_system(Failure::spawn, "preload " + quote(file.name));
  if (size == 0) fail(Failure::spawn, "cannot preload {}: it has shrunk", quote(file.name));
  bytes.resize(size);
  return {std::move(bytes)};
}

StagingReceiver::StagingReceiver(std::vector<shim::StagedFile> manifest, std::string folder)
    : manifest_(std::move(manifest)), folder_(std::move(folder)) {}

StagingReceiver::~StagingReceiver() {
  if (draft_) ::unlink(draft_path_.c_str());
}

std::optional<shim::Fetch> StagingReceiver::next() {
  for (; position_.file < manifest_.size(); position_ = {.file = position_.file + 1}) {
    const shim::StagedFile& file = manifest_[position_.file];
    if (!draft_) begin_file(file);
    if (!draft_) continue;
    if (position_.offset < file.size) return position_;
    finish_file(file);
  }
  return {};
}

void StagingReceiver::begin_file(const shim::StagedFile& file) {
  if (file.is_executable) {
    std::error_code no_usable_folder;
    const fs::path temporary = fs::temp_directory_path(no_usable_folder);
    executable_ = scratch_.emplace((no_usable_folder ? "/tmp" : temporary) / "dpm-preload-").path() + "/" + file.name;
  }
  destination_ = file.is_executable ? executable_ : folder_ + "/" + file.name;
  if (is_there(file, destination_)) return;
  draft_path_ = fs::path(destination_).replace_filename(".dpm-preload-XXXXXX");
  draft_ = Descriptor(::mkostemp(draft_path_.data(), O_CLOEXEC));
  if (!draft_) fail_system(Failure::spawn, "preload to " + quote(destination_));
}

void StagingReceiver::take(const shim::FilePart& part) {
  for (std::string_view rest = part.bytes; !rest.empty();) {
    const ssize_t written = ::write(draft_.get(), rest.data(), rest.size());
    if (written < 0) fail_system(Failure::spawn, "preload to " + quote(destination_));
    rest.remove_prefix(written);
  }
  position_.offset += part.bytes.size();
}

void StagingReceiver::finish_file(const shim::StagedFile& file) {
  const timespec modified{file.modified_seconds, file.modified_nanoseconds};
  const std::array times{modified, modified};
  if (::fchmod(draft_.get(), file.mode) != 0 || ::futimens(draft_.get(), times.data()) != 0 ||
      ::rename(draft_path_.c_str(), destination_.c_str()) != 0) {
    fail_system(Failure::spawn, "preload to " + quote(destination_));
  }
  draft_ = {};
}

void unload_locally(ProgramSpec program) {
  program.ships_executable = false;
  const FileStaging staging(program);
  StagingReceiver unloading(staging.manifest(), program.folder);
  while (const auto fetch = unloading.next()) unloading.take(staging.read(*fetch));
}

}  // namespace libdpm::rte
