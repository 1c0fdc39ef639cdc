// Partitioned communication. The partitions travel as one message once all are ready, as the standard allows.

#include <atomic>
#include <vector>

#include "api/calls/messages.hpp"
#include "api/entry/route.hpp"
#include "api/entry/runtime.hpp"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5

namespace libdpm::api {
namespace {

using comm::Locked;

class Partitioned : public PointToPointRequest {
 public:
  Partitioned(int partitions, comm::Buffer buffer, const Address& address, const Spanning& comm)
      : PointToPointRequest(std::move(buffer), address, comm, Persistence::persistent), partitions_(partitions) {}

  void cancel() override { Pending::cancel(); }  // NOLINT(bugprone-parent-virtual-call): the standard forbids it

  void check(int partition) const {
    if (partition < 0 || partition >= partitions_) {
      fail(Failure::argument, "partition {} is not one of the request's {}", partition, partitions_);
    }
  }

 protected:
  const int partitions_;
};

class PartitionedSend final : public Partitioned {
 public:
  using Partitioned::Partitioned;

  void start() override {
    const Locked locked(engine().progress_lock());
    is_ready_.assign(partitions_, false);
    missing_ = partitions_;
    if (partitions_ == 0) transfer_.send(comm::PacketKind::message);
  }

  /// Many threads may call it at once.
  void mark_ready(int partition) {
    check(partition);
    const Locked locked(engine().progress_lock());
    if (missing_ == 0 || is_ready_[partition]) fail(Failure::request, "partition {} is not being filled", partition);
    is_ready_[partition] = true;
    if (missing_ == 1) transfer_.send(comm::PacketKind::message);
    --missing_;
    engine().progress_lock().announce();
  }

  bool is_complete() override { return missing_ == 0 && transfer_.is_done(); }

 private:
  std::vector<bool> is_ready_;
  std::atomic<int> missing_{0};
};

class PartitionedReceive final : public Partitioned {
 public:
  using Partitioned::Partitioned;

  void start() override {
    const Locked locked(engine().progress_lock());
    transfer_.receive();
  }
};

/// Partitioned requests match in the order of their making, not of their starting. So each end counts those that it
/// has made for a peer and tag, and the count picks the traffic class.
template <class Kind>
void init_partitioned(const void* data, int partitions, MPI_Count count, MPI_Datatype type, int rank, int tag,
                      Spanning& comm, MPI_Info, MPI_Request* request) {
  MPI_Count total = 0;
  if (partitions < 0) fail(Failure::argument, "the number of partitions is {}", partitions);
  if (__builtin_mul_overflow(count, partitions, &total)) total = -1;
  comm::Buffer buffer = comm::buffer_of(data, total, type);
  Address address = destination(rank, tag, comm);
  if (address) {
    constexpr int first = static_cast<int>(comm::TrafficClass::first_partitioned);
    const Locked locked(engine().progress_lock());
    std::uint32_t& made = comm.partitioned_requests[{std::is_same_v<Kind, PartitionedSend>, rank, tag}];
    address->traffic_class = static_cast<comm::TrafficClass>(first + made++ % (UINT16_MAX - first));
  }
  Request::publish(std::make_unique<Kind>(partitions, std::move(buffer), address, comm), Persistence::persistent,
                   request);
}

template <class Kind>
int with(const char* call, Request& request, auto&& work) {
  return with_request(call, request, [&] {
    auto* partitioned = dynamic_cast<Kind*>(request.pending());
    if (partitioned == nullptr)
      fail(Failure::request, "the request is not of the partitioned kind that this call takes");
    work(*partitioned);
  });
}

}  // namespace

DPM_ROUTE(MPI_Psend_init, 9, init_partitioned<PartitionedSend>)
DPM_ROUTE(MPI_Precv_init, 9, init_partitioned<PartitionedReceive>)

DPM_ENTRY(MPI_Pready, (int partition, MPI_Request handle)) {
  Request* request = Request::find(handle);
  if (request == nullptr) return NATIVE(MPI_Pready)(partition, handle);
  return with<PartitionedSend>("MPI_Pready", *request, [&](auto& send) { send.mark_ready(partition); });
}

DPM_ENTRY(MPI_Pready_range, (int low, int high, MPI_Request handle)) {
  Request* request = Request::find(handle);
  if (request == nullptr) return NATIVE(MPI_Pready_range)(low, high, handle);
  return with<PartitionedSend>("MPI_Pready_range", *request, [&](auto& send) {
    for (int partition = low; partition <= high; ++partition) send.mark_ready(partition);
  });
}

// MPICH 4.0 declares the array without const, and later versions with it.
DPM_ENTRY(MPI_Pready_list, (int count, Parameter<decltype(MPI_Pready_list), 1> partitions, MPI_Request handle)) {
  Request* request = Request::find(handle);
  if (request == nullptr) return NATIVE(MPI_Pready_list)(count, partitions, handle);
  return with<PartitionedSend>("MPI_Pready_list", *request, [&](auto& send) {
    for (int index = 0; index < count; ++index) send.mark_ready((&require(partitions, "array_of_partitions"))[index]);
  });
}

DPM_ENTRY(MPI_Parrived, (MPI_Request handle, int partition, int* flag)) {
  Request* request = Request::find(handle);
  if (request == nullptr) return NATIVE(MPI_Parrived)(handle, partition, flag);
  return with<PartitionedReceive>("MPI_Parrived", *request, [&](auto& receive) {
    receive.check(partition);
    comm::make_progress(running_engine());
    require(flag, "flag") = receive.is_complete();
    if (*flag && request->is_active()) receive.collect(MPI_STATUS_IGNORE);
  });
}

}  // namespace libdpm::api

#endif
