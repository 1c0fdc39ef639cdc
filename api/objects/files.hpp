#pragma once

#include "api/entry/errors.hpp"
#include "comm/io/file.hpp"
#include "comm/native/handle_table.hpp"

namespace libdpm::api {

/// A file on a spanning communicator, as the program knows it. Its handle is that of the native file, which returns
/// all errors so that the ranks can share them first. The program's error handler is kept here.
class SpanningFile final : public ErrorTarget, public std::enable_shared_from_this<SpanningFile> {
 public:
  static SpanningFile* find(MPI_File handle) { return table.find(handle); }

  /// It starts with the handler of MPI_FILE_NULL.
  static MPI_File publish(std::unique_ptr<comm::File> file);

  comm::File& file() const { return *file_; }
  MPI_File native() const { return file_->native().get(); }

  /// Even if this throws, the file is closed. The caller keeps this object until it has raised the error.
  void close();

  void set_errhandler(MPI_Errhandler handler);
  /// A new reference.
  MPI_Errhandler errhandler() const;
  void handle(int code, const std::string& text) const override;

  /// A split collective access, between its two calls.
  struct Split {
    comm::Direction direction;
    comm::Pointer pointer;
    MPI_Count moved;
  };
  std::optional<Split> split;

 private:
  static inline comm::HandleTable<MPI_File, SpanningFile> table;

  std::unique_ptr<comm::File> file_;
  std::shared_ptr<MPI_Errhandler> handler_;
  /// The program's reference.
  std::shared_ptr<SpanningFile> self_;
};

/// The handler of MPI_FILE_NULL, which gets the errors of MPI_File_open.
class DefaultFileErrors final : public ErrorTarget {
 public:
  void handle(int code, const std::string& text) const override;
};

}  // namespace libdpm::api
