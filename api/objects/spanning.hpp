#pragma once

#include <memory>
#include <thread>

#include "api/objects/being_freed.hpp"
#include "api/objects/comm_errors.hpp"
#include "comm/construct/derive.hpp"
#include "comm/native/handle_table.hpp"
#include "rte/base/info.hpp"
#include "rte/client/manager_client.hpp"

namespace libdpm::api {

class AttachedBuffer;
class RecentPlans;

/// A native communicator of one rank, on its way to being the handle of a spanning one. Attributes, names, error
/// handlers and Fortran handles then work on it unaided.
class StandIn {
 public:
  StandIn() = default;
  StandIn(StandIn&& other) noexcept : handle_(other.release()) {}
  ~StandIn();

  /// With the error handler of `model`, and no attributes. Throws an Error if the native MPI is out of communicators.
  void reserve(MPI_Comm model);
  /// With the attributes of `original`, as their callbacks copy them. It is one of ours.
  void reserve_copy(MPI_Comm original);

  MPI_Comm get() const { return handle_; }
  MPI_Comm release() { return std::exchange(handle_, MPI_COMM_NULL); }

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
};

/// A spanning communicator as the program knows it. Its requests keep it, for their errors, after it is freed.
class Spanning final : public ErrorTarget, public std::enable_shared_from_this<Spanning> {
 public:
  static Spanning* find(MPI_Comm handle) {
    Spanning* found = table.find(handle);
    return found != nullptr ? found : BeingFreed<MPI_Comm, Spanning>::find(handle);
  }

  /// The program's handle for a new communicator: MPI_COMM_NULL if that is null.
  static MPI_Comm publish(StandIn stand_in, comm::CommunicatorPtr communicator, Info hints = {});

  /// Makes MPI_COMM_WORLD the handle of a resilient job's world. The native one, of one rank, is its stand-in.
  static void publish_world(comm::CommunicatorPtr communicator);

  MPI_Comm handle() const { return handle_; }
  comm::Communicator& communicator() const { return *communicator_; }
  const comm::CommunicatorPtr& shared_communicator() const { return communicator_; }

  /// Runs the attributes' delete callbacks, and gives the handle back to the native MPI. This object may be gone
  /// afterwards.
  void free();

  void handle(int code, const std::string& text) const override;

  /// A call of the native MPI's on the stand-in has failed, so the native MPI has invoked the handler. The error that
  /// this thread raises for it does not do so again. Setting another handler around such a call would show in other
  /// threads.
  void note_handled_error() const { handled_for_ = std::this_thread::get_id(); }

  Info hints;
  /// From MPI_Comm_attach_buffer.
  std::shared_ptr<AttachedBuffer> attached_buffer;
  /// Made by the first blocking collective.
  std::shared_ptr<RecentPlans> recent_plans;
  /// At the root of the spawn that made it.
  std::shared_ptr<rte::LaunchedJob> launched;
  /// How many have been made, by whether they send, rank and tag. It needs the lock.
  std::map<std::tuple<bool, int, int>, std::uint32_t> partitioned_requests;

 private:
  static Spanning& enter(MPI_Comm handle, comm::CommunicatorPtr communicator);

  static inline comm::HandleTable<MPI_Comm, Spanning> table;

  MPI_Comm handle_ = MPI_COMM_NULL;
  comm::CommunicatorPtr communicator_;
  /// The program's reference.
  std::shared_ptr<Spanning> self_;
  mutable std::atomic<std::thread::id> handled_for_{};
  bool was_fatal_ = true;
};

/// Each throws Error(Failure::comm) for the other kind.
comm::Communicator& require_intra(const Spanning& comm);
comm::Communicator& require_inter(const Spanning& comm);

}  // namespace libdpm::api
