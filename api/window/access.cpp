// Put, get and the atomic calls, with their request forms.

#include "api/entry/route.hpp"
#include "api/objects/requests.hpp"
#include "api/objects/window.hpp"

namespace libdpm::api {
namespace {

using comm::Buffer;
using comm::buffer_of;
using comm::Layout;
using comm::layout_of;
using comm::Operator;
using comm::rma::Target;

[[gnu::always_inline]] inline Target target_of(int rank, MPI_Aint displacement, MPI_Count count, const Layout& layout,
                                               const SpanningWindow& win) {
  std::int64_t size = 0;
  if (count < 0 || __builtin_mul_overflow(count, layout.size(), &size)) [[unlikely]]
    comm::detail::refuse_buffer(count, layout);
  return {checked_rank(rank, win.window()), displacement, count, layout};
}

/// As with a message, the receiving side may be the larger.
void check_room(std::size_t size, std::size_t room, const char* receiver) {
  if (size > room) [[unlikely]]
    fail(Failure::truncate, "{} bytes do not fit the {} of the {}", size, room, receiver);
}

void put(const void* origin, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
         MPI_Count target_count, MPI_Datatype target_type, SpanningWindow& win) {
  if (rank == MPI_PROC_NULL) return;
  const Layout& layout = layout_of(type);
  const Buffer data = buffer_of(origin, count, layout);
  const Target target =
      target_of(rank, displacement, target_count, target_type == type ? layout : layout_of(target_type), win);
  check_room(data.size(), target.size(), "target");
  win.window().put(target, data);
}

void get(void* origin, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Count target_count,
         MPI_Datatype target_type, SpanningWindow& win) {
  if (rank == MPI_PROC_NULL) return;
  const Layout& layout = layout_of(type);
  const Buffer data = buffer_of(origin, count, layout);
  const Target target =
      target_of(rank, displacement, target_count, target_type == type ? layout : layout_of(target_type), win);
  check_room(target.size(), data.size(), "origin");
  win.window().get(target, data);
}

/// An update of the target's elements, as yet without its buffers.
comm::rma::Update update_of(MPI_Op op, const Target& target) {
  const std::optional<Operator> operation = comm::operator_of(op);
  if (!operation) fail(Failure::op, "one-sided calls take only the predefined operations");
  const comm::Element element = target.layout.element();
  if (target.size() > 0 && comm::kernel_for(*operation, element) == nullptr) {
    if (element == comm::Element::mixed) fail(Failure::type, "the datatype is not built from one predefined type");
    fail(Failure::op, "{} is not defined for this datatype", comm::name_of(*operation));
  }
  const std::size_t element_size = element == comm::Element::mixed ? 1 : target.layout.element_size();
  return {{*operation, element}, element_size};
}

Buffer operand_of(const void* origin, MPI_Count count, MPI_Datatype type, const Target& target, Operator operation) {
  const Layout& layout = layout_of(type);
  Buffer operand = buffer_of(origin, count, layout);
  check_room(operand.size(), target.size(), "target");
  if (operand.size() > 0 && layout.element() != target.layout.element() && operation != Operator::replace) {
    fail(Failure::type, "the origin's and the target's datatypes are built from different predefined types");
  }
  return operand;
}

void accumulate(const void* origin, MPI_Count count, MPI_Datatype type, int rank, MPI_Aint displacement,
                MPI_Count target_count, MPI_Datatype target_type, MPI_Op op, SpanningWindow& win) {
  if (rank == MPI_PROC_NULL) return;
  if (op == MPI_NO_OP) fail(Failure::op, "MPI_NO_OP is only for the calls that fetch");
  const Target target = target_of(rank, displacement, target_count, layout_of(target_type), win);
  comm::rma::Update update = update_of(op, target);
  update.operand = operand_of(origin, count, type, target, update.change.operation);
  win.window().update(target, update.operand.size(), update);
}

void get_accumulate(const void* origin, MPI_Count count, MPI_Datatype type, void* result, MPI_Count result_count,
                    MPI_Datatype result_type, int rank, MPI_Aint displacement, MPI_Count target_count,
                    MPI_Datatype target_type, MPI_Op op, SpanningWindow& win) {
  if (rank == MPI_PROC_NULL) return;
  const Target target = target_of(rank, displacement, target_count, layout_of(target_type), win);
  comm::rma::Update update = update_of(op, target);
  update.result = buffer_of(result, result_count, result_type);
  check_room(target.size(), update.result.size(), "result");
  if (op != MPI_NO_OP) update.operand = operand_of(origin, count, type, target, update.change.operation);
  if (op != MPI_NO_OP && update.operand.size() < target.size()) {
    // The target's last elements have no operand, and are only fetched.
    win.window().update(target, target.size(), {{}, update.element_size, {}, update.result});
    if (update.operand.size() > 0) win.window().update(target, update.operand.size(), update);
    return;
  }
  win.window().update(target, target.size(), update);
}

const Layout& predefined_layout(MPI_Datatype type) {
  const Layout& layout = layout_of(type);
  if (!layout.is_predefined()) fail(Failure::type, "this call takes only predefined datatypes");
  return layout;
}

void fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Op op,
                  SpanningWindow& win) {
  if (rank == MPI_PROC_NULL) return;
  const Layout& layout = predefined_layout(type);
  const Target target = target_of(rank, displacement, 1, layout, win);
  const comm::Kernel kernel = comm::kernel_for(op, layout.element());
  const bool is_valid = kernel != nullptr && result != nullptr && (origin != nullptr || op == MPI_NO_OP);
  if (is_valid && win.window().fetch_and_op_at_once(target, kernel, origin, result)) return;
  comm::rma::Update update = update_of(op, target);
  if (op != MPI_NO_OP) update.operand = buffer_of(origin, 1, layout);
  update.result = buffer_of(result, 1, layout);
  win.window().update(target, target.size(), update);
}

void compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                      MPI_Aint displacement, SpanningWindow& win) {
  if (rank == MPI_PROC_NULL) return;
  const Layout& layout = predefined_layout(type);
  const comm::Element element = layout.element();
  if (!comm::kernel_for(Operator::bit_and, element) && !comm::kernel_for(Operator::logical_and, element)) {
    fail(Failure::type, "this call takes only integer, logical and byte datatypes");
  }
  const std::size_t size = layout.size();
  std::byte operand[2 * sizeof(std::int64_t)];
  buffer_of(origin, 1, layout).pack(0, {operand, size});
  buffer_of(expected, 1, layout).pack(0, {operand + size, size});
  win.window().update(target_of(rank, displacement, 1, layout, win), size,
                      {{Operator::replace, element, true}, size, {operand, 2 * size}, buffer_of(result, 1, layout)});
}

/// A request for the access that has just been made.
class AccessRequest final : public Pending {
 public:
  AccessRequest(SpanningWindow& win, int rank)
      : Pending(win.shared_from_this()), win_(win), rank_(rank), mark_(win.window().mark()) {}

  bool is_complete() override {
    if (!is_complete_) {
      failure_ = problem_of([this] {
        is_complete_ = rank_ == MPI_PROC_NULL || !win_.is_open() || win_.window().has_passed(rank_, mark_);
      });
      is_complete_ |= failure_.has_value();
    }
    return is_complete_;
  }

  void collect(MPI_Status* status) override {
    set_empty_status(status);
    if (failure_) throw Error(*failure_);
  }

  void start() override {}

 private:
  const SpanningWindow& win_;
  int rank_;
  comm::rma::Mark mark_;
  bool is_complete_ = false;
  std::optional<Error> failure_;
};

/// The request form of an access whose target rank is the parameter at `RankPosition`.
template <auto Access, std::size_t RankPosition, class Signature = decltype(Access)>
struct Requested;

template <auto Access, std::size_t RankPosition, class... Parameters>
struct Requested<Access, RankPosition, void (*)(Parameters...)> {
  static void call(Parameters... arguments, MPI_Request* request) {
    require(request, "request");
    Access(arguments...);
    const auto all = std::tie(arguments...);
    Request::publish(std::make_unique<AccessRequest>(std::get<SpanningWindow&>(all), std::get<RankPosition>(all)),
                     Persistence::once, request);
  }
};

}  // namespace

DPM_ROUTE_AND_LARGE(MPI_Put, 8, put)
DPM_ROUTE_AND_LARGE(MPI_Get, 8, get)
DPM_ROUTE_AND_LARGE(MPI_Accumulate, 9, accumulate)
DPM_ROUTE_AND_LARGE(MPI_Get_accumulate, 12, get_accumulate)
DPM_ROUTE(MPI_Fetch_and_op, 7, fetch_and_op)
DPM_ROUTE(MPI_Compare_and_swap, 7, compare_and_swap)

DPM_ROUTE_AND_LARGE(MPI_Rput, 9, Requested<put, 3>::call)
DPM_ROUTE_AND_LARGE(MPI_Rget, 9, Requested<get, 3>::call)
DPM_ROUTE_AND_LARGE(MPI_Raccumulate, 10, Requested<accumulate, 3>::call)
DPM_ROUTE_AND_LARGE(MPI_Rget_accumulate, 13, Requested<get_accumulate, 6>::call)

}  // namespace libdpm::api
