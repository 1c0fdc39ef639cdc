// Packing, and the ends of datatypes and operations. Making them is the native MPI's business alone.

#include "api/entry/route.hpp"
#include "api/objects/spanning.hpp"
#include "comm/data/layout.hpp"
#include "comm/data/reduction.hpp"

namespace libdpm::api {
namespace {

/// The next `size` bytes of a packed message. Moves the position past them.
template <class Integer>
comm::Buffer advance(const void* packed, MPI_Count capacity, Integer* position, MPI_Count size) {
  Integer& offset = require(position, "position");
  if (capacity < 0) fail(Failure::count, "the size of the packed buffer is negative ({})", capacity);
  if (offset < 0) fail(Failure::argument, "the position is negative ({})", offset);
  if (size > capacity - offset) {
    fail(Failure::truncate, "the data takes {} bytes, but the packed buffer has {} and the position is {}", size,
         capacity, offset);
  }
  if (packed == nullptr && size > 0) fail(Failure::argument, "the packed buffer is null");
  return {comm::displaced(packed, std::exchange(offset, offset + size)), static_cast<std::size_t>(size)};
}

template <class Integer>
void pack(const void* data, MPI_Count count, MPI_Datatype type, void* packed, MPI_Count capacity, Integer* position,
          Spanning& /*comm*/) {
  const comm::Buffer items = comm::buffer_of(data, count, type);
  advance(packed, capacity, position, items.size()).copy_from(items);
}

template <class Integer>
void unpack(const void* packed, MPI_Count capacity, Integer* position, void* data, MPI_Count count, MPI_Datatype type,
            Spanning& /*comm*/) {
  const comm::Buffer items = comm::buffer_of(data, count, type);
  items.copy_from(advance(packed, capacity, position, items.size()));
}

template <class Integer>
void pack_size(MPI_Count count, MPI_Datatype type, Spanning& /*comm*/, Integer* size) {
  if (count < 0) fail(Failure::count, "the count is negative ({})", count);
  if (type == MPI_DATATYPE_NULL) fail(Failure::type, "the datatype is MPI_DATATYPE_NULL");
  MPI_Count item_size = 0;
  NATIVE_CALL(MPI_Type_size_x, type, &item_size);
  if (__builtin_mul_overflow(count, item_size, &require(size, "size"))) *size = MPI_UNDEFINED;
}

}  // namespace

DPM_ROUTE(MPI_Pack, 7, pack<int>)
DPM_ROUTE(MPI_Unpack, 7, unpack<int>)
DPM_ROUTE(MPI_Pack_size, 4, pack_size<int>)
DPM_ROUTE_MPI4(MPI_Pack_c, 7, pack<MPI_Count>)
DPM_ROUTE_MPI4(MPI_Unpack_c, 7, unpack<MPI_Count>)
DPM_ROUTE_MPI4(MPI_Pack_size_c, 4, pack_size<MPI_Count>)

DPM_ENTRY(MPI_Type_free, (MPI_Datatype * type)) {
  comm::free_postponed();
  if (type == nullptr || !comm::postpone_type_free(*type)) return NATIVE(MPI_Type_free)(type);
  *type = MPI_DATATYPE_NULL;
  return MPI_SUCCESS;
}

DPM_ENTRY(MPI_Op_free, (MPI_Op * op)) {
  comm::free_postponed();
  if (op == nullptr || !comm::postpone_op_free(*op)) return NATIVE(MPI_Op_free)(op);
  *op = MPI_OP_NULL;
  return MPI_SUCCESS;
}

}  // namespace libdpm::api
