#pragma once

// The files that `ompi_preload_binary` and `ompi_preload_files` copy to a program's hosts.

#include <optional>
#include <string>
#include <vector>

#include "rte/base/descriptor.hpp"
#include "rte/process/scratch_folder.hpp"
#include "rte/remote/shim_protocol.hpp"

namespace libdpm::rte {

/// The sending end. It keeps the files open, since on a shared file system a copy may replace its original.
class FileStaging {
 public:
  explicit FileStaging(const ProgramSpec& program);

  const std::vector<shim::StagedFile>& manifest() const { return manifest_; }
  shim::FilePart read(const shim::Fetch& fetch) const;

 private:
  void add(const std::string& path, bool is_executable);

  std::vector<shim::StagedFile> manifest_;
  std::vector<Descriptor> files_;
};

/// The receiving end. A file appears whole or not at all, and one of the same size and time is left alone.
class StagingReceiver {
 public:
  StagingReceiver(std::vector<shim::StagedFile> manifest, std::string folder);
  StagingReceiver(const StagingReceiver&) = delete;
  ~StagingReceiver();

  /// What to ask for. Nothing once all has arrived.
  std::optional<shim::Fetch> next();
  void take(const shim::FilePart& part);

  /// The copy of the executable, which lasts as long as this. Empty if there is none.
  const std::string& executable() const { return executable_; }

 private:
  void begin_file(const shim::StagedFile& file);
  void finish_file(const shim::StagedFile& file);

  std::vector<shim::StagedFile> manifest_;
  std::string folder_;
  std::optional<ScratchFolder> scratch_;
  std::string executable_;
  shim::Fetch position_;
  std::string destination_;
  std::string draft_path_;
  Descriptor draft_;
};

/// For a program that runs on this host: its files go to its working folder, and its executable is here already.
void unload_locally(ProgramSpec program);

}  // namespace libdpm::rte
