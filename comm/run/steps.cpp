#include "comm/run/steps.hpp"

#include "comm/data/layout.hpp"
#include "comm/native/native_mpi.hpp"
#include "rte/base/codec.hpp"

namespace libdpm::comm {
namespace {

Schedule combine(Shape shape, const Buffer& data, MPI_Op operation, MPI_Datatype type) {
  return allreduce(shape, {data, data, Reduction(operation, type)});
}

}  // namespace

Task<Done> run(Schedule schedule, Scope scope) {
  Collective collective(std::move(schedule));
  collective.start(scope);
  co_await until([&] { return collective.is_complete(); });
  collective.check();
  co_return Done();
}

Task<Bytes> broadcast(Shape shape, Scope scope, int root, Bytes content) {
  if (shape.size == 1) co_return content;
  // Most contents travel with their size.
  struct {
    std::uint64_t size = 0;
    std::byte start[1016] = {};
  } head;
  head.size = content.size();
  std::copy_n(content.begin(), std::min(content.size(), sizeof head.start), head.start);
  co_await run(bcast(shape, buffer_over(head), root), scope);
  content.resize(head.size);
  if (head.size > sizeof head.start) {
    co_await run(bcast(shape, Buffer(content.data(), content.size()), root), scope);
  } else {
    std::copy_n(head.start, head.size, content.begin());
  }
  co_return content;
}

Task<Done> agree(Shape shape, Scope scope, std::optional<Error> problem) {
  int first = problem ? shape.rank : shape.size;
  if (shape.size > 1) co_await run(combine(shape, buffer_over(first), MPI_MIN, MPI_INT), scope);
  if (first == shape.size) co_return Done();
  // GCC 12 destroys the result of a conditional twice if that is part of a co_await expression.
  Bytes own = problem ? rte::encode(*problem) : Bytes();
  const Bytes shared = co_await broadcast(shape, scope, first, std::move(own));
  const auto error = rte::decode<Error>(shared);
  if (first == shape.rank) throw Error(error);
  fail(error.failure(), "on rank {}: {}", first, error.what());
}

Task<Done> native_request(MPI_Request request) {
  int code = MPI_SUCCESS;
  co_await until([&] {
    int is_done = 0;
    code = NATIVE(MPI_Test)(&request, &is_done, MPI_STATUS_IGNORE);
    return is_done != 0 || code != MPI_SUCCESS;
  });
  check_native(code, "MPI_Test");
  co_return Done();
}

Schedule or_together(Shape shape, const Buffer& data) { return combine(shape, data, MPI_BOR, MPI_BYTE); }

}  // namespace libdpm::comm
