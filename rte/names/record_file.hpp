#pragma once

#include <optional>
#include <string>

#include "rte/base/descriptor.hpp"
#include "rte/names/name_record.hpp"

namespace libdpm::rte {

/// Exclusive use of one record's file, among all processes and hosts, for as long as this lives.
///
/// Two bytes of the file serve as locks. The first is this exclusion. The second is held by the publisher, so the
/// kernel, or the file server, tells of its death. Taking a lock also makes NFS drop what it has cached.
/// On a mount whose locks stay on their host, another host's record lasts until somebody removes it.
class RecordFile {
 public:
  /// Nothing if there is no such file.
  static std::optional<RecordFile> open(const std::string& path);
  /// Makes an empty file if there is none.
  static RecordFile open_or_create(const std::string& path);

  /// The record, if it is persistent or its publisher lives.
  std::optional<NameRecord> live_record() const;

  /// Replaces the contents, and ends the exclusive use. The publisher counts as alive while the result is open.
  Descriptor publish(const NameRecord& record) &&;
  void remove() const;
  /// Removes a file that has no live record.
  void clear_away() const;

  /// Whether `descriptor` is open on this very file.
  bool is(const Descriptor& descriptor) const;

 private:
  RecordFile(std::string path, Descriptor file) : path_(std::move(path)), file_(std::move(file)) {}
  static std::optional<RecordFile> acquire(const std::string& path, int flags);

  std::string path_;
  Descriptor file_;
};

}  // namespace libdpm::rte
