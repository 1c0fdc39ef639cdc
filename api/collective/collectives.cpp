// The exported collectives, in all their forms.

#include <boost/preprocessor/arithmetic/inc.hpp>

#include "api/collective/plans.hpp"
#include "api/collective/recent_plans.hpp"
#include "api/entry/route.hpp"
#include "api/objects/requests.hpp"
#include "api/objects/spanning.hpp"
#include "comm/topology/topology.hpp"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

namespace libdpm::api {
namespace {

using comm::Attendance;

/// A persistent collective keeps the tag that it got when it was made, so ranks may start several in different orders.
class CollectiveRequest final : public Pending {
 public:
  CollectiveRequest(auto&& plan, const comm::Scope& scope, const Spanning& comm, Persistence persistence)
      : Pending(comm.shared_from_this()), collective_(plan), scope_(scope) {
    if (persistence == Persistence::persistent) communicator_ = comm.shared_communicator();
    if (collective_.schedule().continuation() != nullptr) tuning_ = comm.communicator().tuning;
  }

  void start() override { collective_.start(scope_); }
  bool is_complete() override { return collective_.is_complete(); }

  void collect(MPI_Status* status) override {
    set_empty_status(status);
    collective_.check();
  }

 private:
  comm::Collective collective_;
  comm::Scope scope_;
  comm::CommunicatorPtr communicator_;
  /// The program may free the communicator before the continuation is planned.
  std::shared_ptr<const comm::Tuning> tuning_;
};

plan::Setting setting_of(const comm::Communicator& communicator, Attendance attendance) {
  return {communicator.shape(), attendance, communicator.topology ? &communicator.topology->neighbors() : nullptr};
}

/// What `prepare` gives. If it throws, this rank will not take part, and the others hear why.
auto or_fail_collective(comm::Communicator& communicator, const comm::Scope& scope, auto&& prepare) {
  try {
    return prepare();
  } catch (const Error& error) {
    communicator.fail_collective(scope, error);
    throw;
  } catch (const std::bad_alloc&) {
    communicator.fail_collective(scope, out_of_memory());
    throw;
  }
}

[[gnu::always_inline]] inline void repeat(const RecentPlans::Plan& plan, comm::Communicator& communicator) {
  if (!plan.does_nothing || communicator.context().is_revoked())
    return plan.collective->perform(communicator.next_scope());
  // Other ranks may have transfers under this tag.
  communicator.next_scope();
}

template <auto Plan>
struct Forms;

/// Each takes its scope before it checks the arguments, so a rank that made a mistake stays in step with the others.
template <class... Arguments, comm::Schedule (*Plan)(const plan::Setting&, Arguments...)>
struct Forms<Plan> {
  static comm::Schedule schedule_for(const comm::Communicator& communicator, Attendance attendance,
                                     Arguments... arguments) {
    if (communicator.leads_to_nobody()) return {};  // all data would pass between the two groups
    return Plan(setting_of(communicator, attendance), arguments...);
  }

  [[gnu::always_inline]] static void blocking(Arguments... arguments, Spanning& comm) {
    const RecentPlans::Plan* known = comm.recent_plans ? comm.recent_plans->expected(kind(), arguments...) : nullptr;
    known != nullptr ? repeat(*known, comm.communicator()) : plan_and_perform(arguments..., comm);
  }

  [[gnu::noinline]] static void plan_and_perform(Arguments... arguments, Spanning& comm) {
    const RecentPlans::Plan* known = comm.recent_plans ? comm.recent_plans->find(kind(), arguments...) : nullptr;
    if (known != nullptr) return repeat(*known, comm.communicator());
    const comm::Scope scope = comm.communicator().next_scope();
    RecentPlans::Call call(kind(), arguments...);
    auto collective = or_fail_collective(comm.communicator(), scope, [&] {
      if (!comm.recent_plans) comm.recent_plans = std::make_shared<RecentPlans>();
      auto planned = std::make_unique<comm::Collective>(
          [&] { return schedule_for(comm.communicator(), Attendance::throughout, arguments...); });
      if (planned->schedule().is_light()) call.copy_arrays();
      return planned;
    });
    collective->perform(scope);
    if (collective->schedule().is_light()) comm.recent_plans->keep(std::move(call), std::move(collective));
  }

  static const void* kind() { return reinterpret_cast<const void*>(Plan); }

  static void nonblocking(Arguments... arguments, Spanning& comm, MPI_Request* request) {
    publish(arguments..., comm, Persistence::once, request);
  }

  static void persistent(Arguments... arguments, Spanning& comm, MPI_Info /*hints*/, MPI_Request* request) {
    publish(arguments..., comm, Persistence::persistent, request);
  }

  static void publish(Arguments... arguments, Spanning& comm, Persistence persistence, MPI_Request* request) {
    const comm::Scope scope = comm.communicator().next_scope();
    const auto plan = [&] { return schedule_for(comm.communicator(), Attendance::at_completion, arguments...); };
    or_fail_collective(comm.communicator(), scope, [&] {
      require(request, "request");
      Request::publish(std::make_unique<CollectiveRequest>(plan, scope, comm, persistence), persistence, request);
    });
  }
};

}  // namespace

// Open MPI had the persistent forms as an extension before they were standard.
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define DPM_PERSISTENT(route, standard, extension, ...) route(standard, __VA_ARGS__)
#elif defined(OMPI_HAVE_MPI_EXT_PCOLLREQ)
#define DPM_PERSISTENT(route, standard, extension, ...) route(extension, __VA_ARGS__)
#else
#define DPM_PERSISTENT(...)
#endif

// clang-format off
/// `count` is the number of the blocking form's parameters.
#define DPM_FORMS(route, name, nonblocking_name, extension_name, count, function)       \
  route(name, count, Forms<plan::function>::blocking)                                   \
  route(nonblocking_name, BOOST_PP_INC(count), Forms<plan::function>::nonblocking)      \
  DPM_PERSISTENT(route, name##_init, extension_name, BOOST_PP_INC(BOOST_PP_INC(count)), \
                 Forms<plan::function>::persistent)
// clang-format on

#define DPM_COLLECTIVE(...) DPM_FORMS(DPM_ROUTE_AND_LARGE, __VA_ARGS__)

DPM_FORMS(DPM_ROUTE, MPI_Barrier, MPI_Ibarrier, MPIX_Barrier_init, 1, barrier)
DPM_COLLECTIVE(MPI_Bcast, MPI_Ibcast, MPIX_Bcast_init, 5, bcast)
DPM_COLLECTIVE(MPI_Gather, MPI_Igather, MPIX_Gather_init, 8, gather)
DPM_COLLECTIVE(MPI_Gatherv, MPI_Igatherv, MPIX_Gatherv_init, 9, gatherv)
DPM_COLLECTIVE(MPI_Scatter, MPI_Iscatter, MPIX_Scatter_init, 8, scatter)
DPM_COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, MPIX_Scatterv_init, 9, scatterv)
DPM_COLLECTIVE(MPI_Allgather, MPI_Iallgather, MPIX_Allgather_init, 7, allgather)
DPM_COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, MPIX_Allgatherv_init, 8, allgatherv)
DPM_COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, MPIX_Alltoall_init, 7, alltoall)
DPM_COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, MPIX_Alltoallv_init, 9, alltoallv)
DPM_COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, MPIX_Alltoallw_init, 9, alltoallw)

DPM_COLLECTIVE(MPI_Reduce, MPI_Ireduce, MPIX_Reduce_init, 7, reduce)
DPM_COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, MPIX_Allreduce_init, 6, allreduce)
DPM_COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPIX_Reduce_scatter_block_init, 6,
               reduce_scatter_block)
DPM_COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, MPIX_Reduce_scatter_init, 6, reduce_scatter)
DPM_COLLECTIVE(MPI_Scan, MPI_Iscan, MPIX_Scan_init, 6, scan)
DPM_COLLECTIVE(MPI_Exscan, MPI_Iexscan, MPIX_Exscan_init, 6, exscan)

DPM_COLLECTIVE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPIX_Neighbor_allgather_init, 7, neighbor_allgather)
DPM_COLLECTIVE(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPIX_Neighbor_allgatherv_init, 8, neighbor_allgatherv)
DPM_COLLECTIVE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPIX_Neighbor_alltoall_init, 7, neighbor_alltoall)
DPM_COLLECTIVE(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPIX_Neighbor_alltoallv_init, 9, neighbor_alltoallv)
DPM_COLLECTIVE(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPIX_Neighbor_alltoallw_init, 9, neighbor_alltoallw)

}  // namespace libdpm::api
