// Collectives that move data to or from one rank.

#include "comm/coll/team.hpp"

namespace libdpm::comm {

Schedule bcast(Shape shape, const Buffer& data, int root) {
  Schedule schedule;
  Team team(schedule, shape);
  if (!shape.is_inter()) {
    team.bcast(data, root);
  } else if (root == MPI_ROOT) {
    team.send_across(0, data);
  } else if (root != MPI_PROC_NULL) {
    if (shape.rank == 0) team.receive_across(root, data);
    team.bcast(data, 0);
  }
  return schedule;
}

void add_gather(Schedule& schedule, Shape shape, const Buffer& send, const Buffer& receive, int root) {
  Team team(schedule, shape);
  const std::size_t total = is_root(shape, root) ? receive.size() : send.size() * shape.size;
  if (!shape.is_inter()) {
    team.gather(send, receive, Partition(total, shape.size), root);
  } else if (root == MPI_ROOT) {
    team.receive_across(0, receive);
  } else if (root != MPI_PROC_NULL) {
    const Buffer all = shape.rank == 0 && shape.size > 1 ? schedule.scratch(total) : send;
    team.gather(send, all, Partition(total, shape.size), 0);
    if (shape.rank == 0) team.send_across(root, all);
  }
}

Schedule gather(Shape shape, const Buffer& send, const Buffer& receive, int root) {
  Schedule schedule;
  add_gather(schedule, shape, send, receive, root);
  return schedule;
}

Schedule scatter(Shape shape, const Buffer& send, const Buffer& receive, int root) {
  Schedule schedule;
  Team team(schedule, shape);
  const std::size_t total = is_root(shape, root) ? send.size() : receive.size() * shape.size;
  if (!shape.is_inter()) {
    team.scatter(send, receive, Partition(total, shape.size), root);
  } else if (root == MPI_ROOT) {
    team.send_across(0, send);
  } else if (root != MPI_PROC_NULL) {
    const Buffer all = shape.rank == 0 && shape.size > 1 ? schedule.scratch(total) : receive;
    if (shape.rank == 0) team.receive_across(root, all);
    schedule.await();
    team.scatter(all, receive, Partition(total, shape.size), 0);
  }
  return schedule;
}

// Only the root knows the sizes in the next two, so no other rank can pass blocks on.

Schedule gatherv(Shape shape, const Buffer& send, Blocks receive, int root) {
  Schedule schedule;
  Team team(schedule, shape);
  if (is_root(shape, root)) {
    for (int peer = 0; peer < shape.peers(); ++peer) {
      if (peer != root) team.receive_across(peer, receive[peer]);
    }
    if (!shape.is_inter()) team.keep(send, receive[root]);
  } else if (root != MPI_PROC_NULL) {
    team.send_across(root, send);
  }
  return schedule;
}

Schedule scatterv(Shape shape, Blocks send, const Buffer& receive, int root) {
  Schedule schedule;
  Team team(schedule, shape);
  if (is_root(shape, root)) {
    for (int peer = 0; peer < shape.peers(); ++peer) {
      if (peer != root) team.send_across(peer, send[peer]);
    }
    if (!shape.is_inter()) team.keep(send[root], receive);
  } else if (root != MPI_PROC_NULL) {
    team.receive_across(root, receive);
  }
  return schedule;
}

}  // namespace libdpm::comm
