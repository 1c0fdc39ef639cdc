// Reading and writing a file, alone and together.

#include "comm/io/file.hpp"
#include "comm/run/steps.hpp"

namespace libdpm::comm {
namespace {

Buffer buffer_of(const Items& items) { return comm::buffer_of(items.base, items.count, items.type); }

/// Keeps the communicator, in case the program closes the file first.
Task<bool> agree_later(CommunicatorPtr communicator, Problem problem) {
  co_await agree(communicator->shape(), communicator->next_scope(), std::move(problem));
  co_return false;
}

}  // namespace

MPI_Offset File::units_of(const Access& access) const {
  if (access.pointer != Pointer::shared) require_random_access();
  if (access.direction == Direction::write && (mode_ & MPI_MODE_RDONLY)) {
    fail(Failure::read_only, "{} was opened with MPI_MODE_RDONLY", quote(name_));
  }
  if (access.direction == Direction::read && (mode_ & MPI_MODE_WRONLY)) {
    fail(Failure::access, "{} was opened with MPI_MODE_WRONLY", quote(name_));
  }
  if (access.offset < 0) fail(Failure::argument, "the offset is negative ({})", access.offset);
  const MPI_Count size = buffer_of(access.items).size();
  if (size == 0) return 0;
  if (unit_size_ == 0 || size % unit_size_ != 0) {
    fail(Failure::type, "{} bytes are not a whole number of the view's etype, which has {}", size, unit_size_);
  }
  return size / unit_size_;
}

/// Where an independent access goes: nothing for the individual pointer, which is the native MPI's.
std::optional<MPI_Offset> File::claim_place(const Access& access) {
  const MPI_Offset units = units_of(access);
  if (access.pointer == Pointer::individual) return {};
  return access.pointer == Pointer::shared ? shared_pointer_.advance(units) : access.offset;
}

MPI_Count File::transfer(const Access& access, const std::optional<MPI_Offset>& offset) {
  MPI_Count moved = 0;
  if (is_atomic_) shared_pointer_.lock();
  const Problem problem =
      problem_of([&] { moved = native_.transfer(access.direction, offset ? &*offset : nullptr, access.items); });
  if (is_atomic_) shared_pointer_.unlock();
  if (problem) throw Error(*problem);
  return moved;
}

MPI_Count File::access(const Access& access) { return transfer(access, claim_place(access)); }

std::variant<MPI_Request, MPI_Count> File::start(const Access& access) {
  const std::optional<MPI_Offset> offset = claim_place(access);
  // Others would wait for the lock until the program next looks at the request.
  if (is_atomic_) return transfer(access, offset);
  return native_.start(access.direction, offset ? &*offset : nullptr, access.items);
}

MPI_Count File::access_together(const Access& access) {
  if (access.pointer == Pointer::shared) return access_in_order(access);
  Problem problem;
  MPI_Count moved = 0;
  if (!write_aggregated(access, problem)) {
    problem = problem_of([&] { moved = this->access(access); });
  } else if (!problem) {
    moved = buffer_of(access.items).size();
  }
  agree_on(problem);
  return moved;
}

std::pair<MPI_Count, Task<bool>> File::start_together(const Access& access) {
  MPI_Count moved = 0;
  const Problem problem = problem_of([&] { moved = this->access(access); });
  return {moved, agree_later(communicator_, problem)};
}

/// The last rank learns the total, and claims that much for all. By then all are done with their earlier accesses.
MPI_Count File::access_in_order(const Access& access) {
  std::int64_t own = 0, through_own = 0, start = 0;
  on_all([&] { own = units_of(access); });
  const Shape shape = communicator_->shape();
  perform(scan(shape, {buffer_over(own), buffer_over(through_own), Reduction(MPI_SUM, MPI_INT64_T)}),
          communicator_->next_scope());
  on_all([&] {
    if (shape.rank == shape.size - 1) start = shared_pointer_.advance(through_own);
  });
  perform(bcast(shape, buffer_over(start), shape.size - 1), communicator_->next_scope());
  MPI_Count moved = 0;
  on_all([&] { moved = transfer(access, start + through_own - own); });
  return moved;
}

bool File::write_aggregated(const Access& access, Problem& problem) {
  if (!aggregator_ || is_atomic_ || access.direction != Direction::write) return false;
  MPI_Offset first = 0, units = 0;
  Buffer data;
  problem = problem_of([&] {
    units = units_of(access);
    first = access.pointer == Pointer::individual ? native_.position() : access.offset;
    data = buffer_of(access.items);
  });
  // A rank with bad arguments still writes its stripes for the others.
  Problem failed_write;
  if (!aggregator_->write(data, first * unit_size_, failed_write)) return false;
  if (!problem) problem = failed_write;
  if (!problem && access.pointer == Pointer::individual) {
    problem = problem_of([&] { native_.seek(first + units, MPI_SEEK_SET); });
  }
  return true;
}

}  // namespace libdpm::comm
