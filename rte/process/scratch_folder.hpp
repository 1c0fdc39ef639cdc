#pragma once

#include <string>

namespace libdpm::rte {

/// A new folder for this user alone, which is removed with all that is in it.
class ScratchFolder {
 public:
  /// Its path is `stem` and six random characters.
  explicit ScratchFolder(const std::string& stem);
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }

  /// Throws Error(Failure::spawn) if its file system is all but full. A rank that runs out of shared memory gets no
  /// error, but SIGBUS.
  void require_room() const;

 private:
  std::string path_;
};

}  // namespace libdpm::rte
