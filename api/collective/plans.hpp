#pragma once

// From a collective's arguments to its schedule. One plan serves the blocking, nonblocking and persistent forms, with
// small counts or large. It checks only the arguments that matter on the caller's rank.

#include <mpi.h>

#include "api/collective/arrays.hpp"
#include "comm/coll/algorithms.hpp"

namespace libdpm::api::plan {

using comm::Schedule;

/// Where and how a collective will run.
struct Setting {
  comm::Shape shape;
  comm::Attendance attendance;
  /// Null without a topology.
  const comm::Neighbors* neighbors;
};

// Each takes the MPI call's arguments, up to the communicator.

Schedule barrier(const Setting& setting);
Schedule bcast(const Setting& setting, const void* data, MPI_Count count, MPI_Datatype type, int root);
Schedule gather(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                const void* receive, MPI_Count receive_count, MPI_Datatype receive_type, int root);
Schedule gatherv(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                 const void* receive, Numbers receive_counts, Numbers receive_places, MPI_Datatype receive_type,
                 int root);
Schedule scatter(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                 const void* receive, MPI_Count receive_count, MPI_Datatype receive_type, int root);
Schedule scatterv(const Setting& setting, const void* send, Numbers send_counts, Numbers send_places,
                  MPI_Datatype send_type, const void* receive, MPI_Count receive_count, MPI_Datatype receive_type,
                  int root);
Schedule allgather(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                   const void* receive, MPI_Count receive_count, MPI_Datatype receive_type);
Schedule allgatherv(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                    const void* receive, Numbers receive_counts, Numbers receive_places, MPI_Datatype receive_type);
Schedule alltoall(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                  const void* receive, MPI_Count receive_count, MPI_Datatype receive_type);
Schedule alltoallv(const Setting& setting, const void* send, Numbers send_counts, Numbers send_places,
                   MPI_Datatype send_type, const void* receive, Numbers receive_counts, Numbers receive_places,
                   MPI_Datatype receive_type);
Schedule alltoallw(const Setting& setting, const void* send, Numbers send_counts, Numbers send_places, Types send_types,
                   const void* receive, Numbers receive_counts, Numbers receive_places, Types receive_types);

Schedule reduce(const Setting& setting, const void* send, void* receive, MPI_Count count, MPI_Datatype type, MPI_Op op,
                int root);
Schedule allreduce(const Setting& setting, const void* send, void* receive, MPI_Count count, MPI_Datatype type,
                   MPI_Op op);
Schedule reduce_scatter_block(const Setting& setting, const void* send, void* receive, MPI_Count count,
                              MPI_Datatype type, MPI_Op op);
Schedule reduce_scatter(const Setting& setting, const void* send, void* receive, Numbers counts, MPI_Datatype type,
                        MPI_Op op);
Schedule scan(const Setting& setting, const void* send, void* receive, MPI_Count count, MPI_Datatype type, MPI_Op op);
Schedule exscan(const Setting& setting, const void* send, void* receive, MPI_Count count, MPI_Datatype type, MPI_Op op);

Schedule neighbor_allgather(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                            const void* receive, MPI_Count receive_count, MPI_Datatype receive_type);
Schedule neighbor_allgatherv(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                             const void* receive, Numbers receive_counts, Numbers receive_places,
                             MPI_Datatype receive_type);
Schedule neighbor_alltoall(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                           const void* receive, MPI_Count receive_count, MPI_Datatype receive_type);
Schedule neighbor_alltoallv(const Setting& setting, const void* send, Numbers send_counts, Numbers send_places,
                            MPI_Datatype send_type, const void* receive, Numbers receive_counts, Numbers receive_places,
                            MPI_Datatype receive_type);
Schedule neighbor_alltoallw(const Setting& setting, const void* send, Numbers send_counts, Numbers send_places,
                            Types send_types, const void* receive, Numbers receive_counts, Numbers receive_places,
                            Types receive_types);

}  // namespace libdpm::api::plan
