#pragma once

#include <memory>
#include <optional>

#include "api/entry/errors.hpp"
#include "api/objects/being_freed.hpp"
#include "comm/native/handle_table.hpp"
#include "comm/window/window.hpp"
#include "rte/base/info.hpp"

namespace libdpm::api {

/// A window's handler, whoever owns the window.
class WindowErrors final : public ErrorTarget {
 public:
  explicit WindowErrors(MPI_Win window) : window_(window) {}
  void handle(int code, const std::string& text) const override;

 private:
  MPI_Win window_;
};

/// A window on a spanning communicator, as the program knows it. Its handle is an empty native window on one
/// rank, so the program's attributes, names, error handlers and Fortran handles work on it unaided.
class SpanningWindow final : public ErrorTarget, public std::enable_shared_from_this<SpanningWindow> {
 public:
  static SpanningWindow* find(MPI_Win handle) {
    if (SpanningWindow* found = table.find(handle)) return found;
    return BeingFreed<MPI_Win, SpanningWindow>::find(handle);
  }

  /// Collective. `read_arguments` may throw for bad arguments, and all ranks then fail together.
  static SpanningWindow& open(const comm::CommunicatorPtr& communicator, MPI_Info info,
                              const std::function<comm::rma::WindowArguments()>& read_arguments);

  /// Runs the attributes' delete callbacks, and gives the handle back to the native MPI. The window has been closed,
  /// and the caller keeps this object alive.
  void free();

  /// At MPI_Finalize, for the windows that the program has not freed.
  static void release_all_locks();

  MPI_Win handle() const { return handle_; }
  /// Its requests keep this object, but not the window, after it is freed.
  bool is_open() const { return window_ != nullptr; }
  comm::rma::Window& window() const { return *window_; }

  void handle(int code, const std::string& text) const override;

  /// The hints in effect.
  Info hints() const;
  void take_hints(const Info& given);

  /// The value of a predefined attribute, as C and as Fortran see it.
  struct Attribute {
    void* pointer;
    MPI_Aint number;
  };
  std::optional<Attribute> attribute(int key);

 private:
  void reserve_handle();

  static inline comm::HandleTable<MPI_Win, SpanningWindow> table;

  MPI_Win handle_ = MPI_WIN_NULL;
  std::unique_ptr<comm::rma::Window> window_;
  Info hints_;
  // What the predefined attributes point to.
  MPI_Aint size_ = 0;
  int unit_ = 1;
  int flavor_ = MPI_WIN_FLAVOR_CREATE;
  int model_ = MPI_WIN_UNIFIED;
};

[[noreturn]] void refuse_rank(int rank, const comm::rma::Window& window);

inline int checked_rank(int rank, const comm::rma::Window& window) {
  if (rank < 0 || rank >= window.members().size()) [[unlikely]]
    refuse_rank(rank, window);
  return rank;
}

}  // namespace libdpm::api
