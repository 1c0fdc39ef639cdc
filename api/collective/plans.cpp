#include "api/collective/plans.hpp"

#include "comm/data/layout.hpp"
#include "comm/native/native_mpi.hpp"
#include "rte/base/error.hpp"

namespace libdpm::api::plan {
namespace {

using comm::Buffer;
using comm::Shape;
using BlockList = boost::container::small_vector<Buffer, 8>;

/// The ways in which MPI describes memory: one count for every block, one for each, and also a type for each.
struct Uniform {
  const void* base;
  MPI_Count count;
  MPI_Datatype type;
};

struct Varied {
  const void* base;
  Numbers counts;
  Numbers displacements;
  MPI_Datatype type;
};

struct Typed {
  const void* base;
  Numbers counts;
  Numbers byte_displacements;
  Types types;
};

struct Combined {
  const void* send;
  void* receive;
  MPI_Datatype type;
  MPI_Op op;
};

comm::Blocks all_of(const BlockList& blocks) { return {blocks.data(), blocks.size()}; }

void refuse_in_place(const void* base) {
  if (base == MPI_IN_PLACE) fail(Failure::buffer, "MPI_IN_PLACE is not allowed for this buffer on this rank");
}

/// On an intercommunicator, it is left to be refused as a buffer.
bool in_place(Shape shape, const void* base) { return base == MPI_IN_PLACE && !shape.is_inter(); }

/// A negative count is left for buffer_of to report.
MPI_Count times(MPI_Count count, int blocks) {
  MPI_Count total = count;
  if (count > 0 && __builtin_mul_overflow(count, blocks, &total)) {
    fail(Failure::count, "{} blocks of {} items are more than memory can hold", blocks, count);
  }
  return total;
}

/// `blocks` blocks in a row.
Buffer whole(const Uniform& data, int blocks = 1) {
  refuse_in_place(data.base);
  return comm::buffer_of(data.base, times(data.count, blocks), data.type);
}

Buffer block_of(const Buffer& all, std::size_t index, std::size_t blocks) {
  return all.slice(all.size() / blocks * index, all.size() / blocks);
}

BlockList blocks_of(const Uniform& data, std::size_t count) {
  const Buffer all = whole(data, static_cast<int>(count));
  BlockList blocks;
  for (std::size_t index = 0; index < count; ++index) blocks.push_back(block_of(all, index, count));
  return blocks;
}

BlockList blocks_of(const Varied& data, std::size_t count) {
  refuse_in_place(data.base);
  if (count > 0 && (data.counts.is_null() || data.displacements.is_null())) {
    fail(Failure::argument, "an array of counts or displacements is null");
  }
  const comm::Layout& layout = comm::layout_of(data.type);
  BlockList blocks;
  for (std::size_t index = 0; index < count; ++index) {
    const std::byte* start = comm::displaced(data.base, data.displacements[index] * layout.extent());
    blocks.push_back(comm::buffer_of(start, data.counts[index], layout));
  }
  return blocks;
}

BlockList blocks_of(const Typed& data, std::size_t count) {
  refuse_in_place(data.base);
  if (count > 0 && (data.counts.is_null() || data.byte_displacements.is_null() || data.types.is_null())) {
    fail(Failure::argument, "an array of counts, displacements or datatypes is null");
  }
  BlockList blocks(count);
  for (std::size_t index = 0; index < count; ++index) {
    // Programs leave the type of an empty block null.
    if (data.counts[index] == 0) continue;
    const std::byte* start = comm::displaced(data.base, data.byte_displacements[index]);
    blocks[index] = comm::buffer_of(start, data.counts[index], data.types[index]);
  }
  return blocks;
}

/// The caller's part in a rooted collective. On an intracommunicator, the root has both.
struct Role {
  bool is_root;
  bool has_block;
};

/// In an allgather, every rank is a root.
constexpr Role everyone{true, true};

Role role_of(Shape shape, int root) {
  const Role role{root == (shape.is_inter() ? MPI_ROOT : shape.rank), root >= 0 && root < shape.peers()};
  if (role.is_root || role.has_block || (shape.is_inter() && root == MPI_PROC_NULL)) return role;
  fail(Failure::root, "the root is {}, but the {} has {} ranks", root,
       shape.is_inter() ? "remote group" : "communicator", shape.peers());
}

/// The root's blocks and the caller's own, of a gather or a scatter.
struct EqualBlocks {
  EqualBlocks(Shape shape, Role role, const Uniform& each, const Uniform& roots)
      : all(role.is_root ? whole(roots, shape.peers()) : Buffer()),
        own(role.is_root && in_place(shape, each.base) ? block_of(all, shape.rank, shape.size)
            : role.has_block                           ? whole(each)
                                                       : Buffer()) {}
  Buffer all;
  Buffer own;
};

struct VariedBlocks {
  VariedBlocks(Shape shape, Role role, const Uniform& each, const Varied& roots)
      : all(role.is_root ? blocks_of(roots, shape.peers()) : BlockList()),
        own(role.is_root && in_place(shape, each.base) ? all[shape.rank]
            : role.has_block                           ? whole(each)
                                                       : Buffer()) {}
  BlockList all;
  Buffer own;
};

template <class Description>
Schedule all_to_all(Shape shape, const Description& send, const Description& receive) {
  const BlockList in = blocks_of(receive, shape.peers());
  return comm::alltoallv(shape, all_of(in_place(shape, send.base) ? in : blocks_of(send, shape.peers())), all_of(in));
}

/// A count of 0 leaves that buffer unread.
comm::Operands operands_of(const Setting& setting, const Combined& data, MPI_Count sent, MPI_Count received) {
  const void* source = in_place(setting.shape, data.send) ? data.receive : data.send;
  comm::Operands operands{sent == 0 ? Buffer() : whole({source, sent, data.type}),
                          received == 0 ? Buffer() : whole({data.receive, received, data.type}),
                          comm::Reduction(data.op, data.type), setting.attendance};
  if (operands.reduction.is_users()) {
    int commutes = 0;
    NATIVE_CALL(MPI_Op_commutative, data.op, &commutes);
    operands.commutes = commutes != 0;
  }
  return operands;
}

void refuse_inter(Shape shape) {
  if (shape.is_inter()) fail(Failure::comm, "a scan is not defined on an intercommunicator");
}

const comm::Neighbors& neighbors_of(const Setting& setting) {
  if (setting.neighbors == nullptr) fail(Failure::topology, "the communicator has no topology");
  return *setting.neighbors;
}

Schedule from_all_neighbors(const Setting& setting, const Uniform& send, const auto& receive) {
  const comm::Neighbors& around = neighbors_of(setting);
  return comm::neighbor_exchange(around, all_of(BlockList(around.destinations.size(), whole(send))),
                                 all_of(blocks_of(receive, around.sources.size())));
}

Schedule between_neighbors(const Setting& setting, const auto& send, const auto& receive) {
  const comm::Neighbors& around = neighbors_of(setting);
  return comm::neighbor_exchange(around, all_of(blocks_of(send, around.destinations.size())),
                                 all_of(blocks_of(receive, around.sources.size())));
}

}  // namespace

Schedule barrier(const Setting& setting) { return comm::barrier(setting.shape); }

Schedule bcast(const Setting& setting, const void* data, MPI_Count count, MPI_Datatype type, int root) {
  const Role role = role_of(setting.shape, root);
  return comm::bcast(setting.shape, role.is_root || role.has_block ? whole(Uniform{data, count, type}) : Buffer(),
                     root);
}

Schedule gather(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                const void* receive, MPI_Count receive_count, MPI_Datatype receive_type, int root) {
  const EqualBlocks blocks(setting.shape, role_of(setting.shape, root), Uniform{send, send_count, send_type},
                           Uniform{receive, receive_count, receive_type});
  return comm::gather(setting.shape, blocks.own, blocks.all, root);
}

Schedule gatherv(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                 const void* receive, Numbers receive_counts, Numbers receive_places, MPI_Datatype receive_type,
                 int root) {
  const VariedBlocks blocks(setting.shape, role_of(setting.shape, root), Uniform{send, send_count, send_type},
                            Varied{receive, receive_counts, receive_places, receive_type});
  return comm::gatherv(setting.shape, blocks.own, all_of(blocks.all), root);
}

Schedule scatter(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                 const void* receive, MPI_Count receive_count, MPI_Datatype receive_type, int root) {
  const EqualBlocks blocks(setting.shape, role_of(setting.shape, root), Uniform{receive, receive_count, receive_type},
                           Uniform{send, send_count, send_type});
  return comm::scatter(setting.shape, blocks.all, blocks.own, root);
}

Schedule scatterv(const Setting& setting, const void* send, Numbers send_counts, Numbers send_places,
                  MPI_Datatype send_type, const void* receive, MPI_Count receive_count, MPI_Datatype receive_type,
                  int root) {
  const VariedBlocks blocks(setting.shape, role_of(setting.shape, root), Uniform{receive, receive_count, receive_type},
                            Varied{send, send_counts, send_places, send_type});
  return comm::scatterv(setting.shape, all_of(blocks.all), blocks.own, root);
}

Schedule allgather(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                   const void* receive, MPI_Count receive_count, MPI_Datatype receive_type) {
  const EqualBlocks blocks(setting.shape, everyone, Uniform{send, send_count, send_type},
                           Uniform{receive, receive_count, receive_type});
  return comm::allgather(setting.shape, blocks.own, blocks.all);
}

Schedule allgatherv(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                    const void* receive, Numbers receive_counts, Numbers receive_places, MPI_Datatype receive_type) {
  const VariedBlocks blocks(setting.shape, everyone, Uniform{send, send_count, send_type},
                            Varied{receive, receive_counts, receive_places, receive_type});
  return comm::allgatherv(setting.shape, blocks.own, all_of(blocks.all));
}

Schedule alltoall(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                  const void* receive, MPI_Count receive_count, MPI_Datatype receive_type) {
  const Shape shape = setting.shape;
  const Buffer in = whole(Uniform{receive, receive_count, receive_type}, shape.peers());
  return comm::alltoall(shape, in_place(shape, send) ? in : whole(Uniform{send, send_count, send_type}, shape.peers()),
                        in);
}

Schedule alltoallv(const Setting& setting, const void* send, Numbers send_counts, Numbers send_places,
                   MPI_Datatype send_type, const void* receive, Numbers receive_counts, Numbers receive_places,
                   MPI_Datatype receive_type) {
  return all_to_all(setting.shape, Varied{send, send_counts, send_places, send_type},
                    Varied{receive, receive_counts, receive_places, receive_type});
}

Schedule alltoallw(const Setting& setting, const void* send, Numbers send_counts, Numbers send_places, Types send_types,
                   const void* receive, Numbers receive_counts, Numbers receive_places, Types receive_types) {
  return all_to_all(setting.shape, Typed{send, send_counts, send_places, send_types},
                    Typed{receive, receive_counts, receive_places, receive_types});
}

Schedule reduce(const Setting& setting, const void* send, void* receive, MPI_Count count, MPI_Datatype type, MPI_Op op,
                int root) {
  const Role role = role_of(setting.shape, root);
  if (!role.is_root && !role.has_block) return {};
  if (!role.is_root) refuse_in_place(send);
  return comm::reduce(
      setting.shape,
      operands_of(setting, {send, receive, type, op}, role.has_block ? count : 0, role.is_root ? count : 0), root);
}

Schedule allreduce(const Setting& setting, const void* send, void* receive, MPI_Count count, MPI_Datatype type,
                   MPI_Op op) {
  return comm::allreduce(setting.shape, operands_of(setting, {send, receive, type, op}, count, count));
}

Schedule reduce_scatter_block(const Setting& setting, const void* send, void* receive, MPI_Count count,
                              MPI_Datatype type, MPI_Op op) {
  return comm::reduce_scatter_block(
      setting.shape, operands_of(setting, {send, receive, type, op}, times(count, setting.shape.size), count));
}

Schedule reduce_scatter(const Setting& setting, const void* send, void* receive, Numbers counts, MPI_Datatype type,
                        MPI_Op op) {
  if (counts.is_null()) fail(Failure::argument, "the array of counts is null");
  const comm::Layout& layout = comm::layout_of(type);
  boost::container::small_vector<std::size_t, 16> sizes(setting.shape.size);
  MPI_Count total = 0;
  for (std::size_t rank = 0; rank < sizes.size(); ++rank) {
    if (counts[rank] < 0) fail(Failure::count, "the count for rank {} is negative ({})", rank, counts[rank]);
    sizes[rank] = counts[rank] * layout.size();
    total += counts[rank];
  }
  return comm::reduce_scatter(setting.shape,
                              operands_of(setting, {send, receive, type, op}, total, counts[setting.shape.rank]),
                              {sizes.data(), sizes.size()});
}

Schedule scan(const Setting& setting, const void* send, void* receive, MPI_Count count, MPI_Datatype type, MPI_Op op) {
  refuse_inter(setting.shape);
  return comm::scan(setting.shape, operands_of(setting, {send, receive, type, op}, count, count));
}

Schedule exscan(const Setting& setting, const void* send, void* receive, MPI_Count count, MPI_Datatype type,
                MPI_Op op) {
  refuse_inter(setting.shape);
  return comm::exscan(setting.shape,
                      operands_of(setting, {send, receive, type, op}, count, setting.shape.rank == 0 ? 0 : count));
}

Schedule neighbor_allgather(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                            const void* receive, MPI_Count receive_count, MPI_Datatype receive_type) {
  return from_all_neighbors(setting, Uniform{send, send_count, send_type},
                            Uniform{receive, receive_count, receive_type});
}

Schedule neighbor_allgatherv(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                             const void* receive, Numbers receive_counts, Numbers receive_places,
                             MPI_Datatype receive_type) {
  return from_all_neighbors(setting, Uniform{send, send_count, send_type},
                            Varied{receive, receive_counts, receive_places, receive_type});
}

Schedule neighbor_alltoall(const Setting& setting, const void* send, MPI_Count send_count, MPI_Datatype send_type,
                           const void* receive, MPI_Count receive_count, MPI_Datatype receive_type) {
  return between_neighbors(setting, Uniform{send, send_count, send_type},
                           Uniform{receive, receive_count, receive_type});
}

Schedule neighbor_alltoallv(const Setting& setting, const void* send, Numbers send_counts, Numbers send_places,
                            MPI_Datatype send_type, const void* receive, Numbers receive_counts, Numbers receive_places,
                            MPI_Datatype receive_type) {
  return between_neighbors(setting, Varied{send, send_counts, send_places, send_type},
                           Varied{receive, receive_counts, receive_places, receive_type});
}

Schedule neighbor_alltoallw(const Setting& setting, const void* send, Numbers send_counts, Numbers send_places,
                            Types send_types, const void* receive, Numbers receive_counts, Numbers receive_places,
                            Types receive_types) {
  return between_neighbors(setting, Typed{send, send_counts, send_places, send_types},
                           Typed{receive, receive_counts, receive_places, receive_types});
}

}  // namespace libdpm::api::plan
