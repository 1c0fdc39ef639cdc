// Reading and writing files on spanning communicators: three kinds of position, alone or together, in three forms.

#include "api/entry/route.hpp"
#include "api/objects/files.hpp"
#include "api/objects/task_request.hpp"

namespace libdpm::api {
namespace {

using comm::Access;
using comm::Direction;
using comm::Pointer;

enum class Participation { alone, together };

void set_moved(MPI_Status* status, MPI_Count bytes) { set_status(status, MPI_ANY_SOURCE, MPI_ANY_TAG, bytes); }

/// An access whose data has been moved already. The task tells whether it succeeded.
class AccessRequest final : public Pending {
 public:
  AccessRequest(const SpanningFile& file, MPI_Count moved, comm::Task<bool> outcome)
      : Pending(file.shared_from_this()), moved_(moved), outcome_(errors, std::move(outcome)) {}

  void start() override {}
  void cancel() override {}
  bool is_complete() override { return outcome_.is_complete(); }

  void collect(MPI_Status* status) override {
    set_moved(status, moved_);
    outcome_.collect(MPI_STATUS_IGNORE);
  }

 private:
  MPI_Count moved_;
  TaskRequest outcome_;
};

comm::Task<bool> succeeded() { co_return false; }

void refuse_during_split(const SpanningFile& file) {
  if (file.split) fail(Failure::io, "a split collective access to this file has begun, and not ended");
}

// The form of a call shows in where its result goes.

void perform(SpanningFile& file, Participation participation, const Access& access, MPI_Status* status) {
  set_moved(status,
            participation == Participation::alone ? file.file().access(access) : file.file().access_together(access));
}

void perform(SpanningFile& file, Participation participation, const Access& access, MPI_Request* request) {
  const auto publish = [&](MPI_Count moved, comm::Task<bool> outcome) {
    Request::publish(std::make_unique<AccessRequest>(file, moved, std::move(outcome)), Persistence::once, request);
  };
  require(request, "request");
  if (participation == Participation::together) return std::apply(publish, file.file().start_together(access));
  const auto started = file.file().start(access);
  if (const MPI_Count* moved = std::get_if<MPI_Count>(&started)) return publish(*moved, succeeded());
  *request = std::get<MPI_Request>(started);
}

/// The first call of a split access does all the work, as the standard allows.
void perform(SpanningFile& file, Participation /*together*/, const Access& access) {
  refuse_during_split(file);
  file.split = {access.direction, access.pointer, file.file().access_together(access)};
}

template <Direction Way, Pointer With>
void end(SpanningFile& file, const void* /*data*/, MPI_Status* status) {
  if (!file.split || file.split->direction != Way || file.split->pointer != With) {
    fail(Failure::io, "no split collective access of this kind has begun on this file");
  }
  set_moved(status, file.split->moved);
  file.split.reset();
}

template <Direction Way, Participation Who, class... Result>
struct Calls {
  static void at(SpanningFile& file, MPI_Offset offset, const void* data, MPI_Count count, MPI_Datatype type,
                 Result*... result) {
    perform(file, Who, {Way, Pointer::none, offset, {const_cast<void*>(data), count, type}}, result...);
  }

  template <Pointer With>
  static void by(SpanningFile& file, const void* data, MPI_Count count, MPI_Datatype type, Result*... result) {
    perform(file, Who, {Way, With, 0, {const_cast<void*>(data), count, type}}, result...);
  }
};

template <Participation Who, class... Result>
using Read = Calls<Direction::read, Who, Result...>;
template <Participation Who, class... Result>
using Write = Calls<Direction::write, Who, Result...>;

using enum Participation;
using enum Pointer;

}  // namespace

DPM_ROUTE_AND_LARGE(MPI_File_read_at, 6, Read<alone, MPI_Status>::at)
DPM_ROUTE_AND_LARGE(MPI_File_write_at, 6, Write<alone, MPI_Status>::at)
DPM_ROUTE_AND_LARGE(MPI_File_iread_at, 6, Read<alone, MPI_Request>::at)
DPM_ROUTE_AND_LARGE(MPI_File_iwrite_at, 6, Write<alone, MPI_Request>::at)
DPM_ROUTE_AND_LARGE(MPI_File_read_at_all, 6, Read<together, MPI_Status>::at)
DPM_ROUTE_AND_LARGE(MPI_File_write_at_all, 6, Write<together, MPI_Status>::at)
DPM_ROUTE_AND_LARGE(MPI_File_iread_at_all, 6, Read<together, MPI_Request>::at)
DPM_ROUTE_AND_LARGE(MPI_File_iwrite_at_all, 6, Write<together, MPI_Request>::at)
DPM_ROUTE_AND_LARGE(MPI_File_read_at_all_begin, 5, Read<together>::at)
DPM_ROUTE_AND_LARGE(MPI_File_write_at_all_begin, 5, Write<together>::at)
DPM_ROUTE(MPI_File_read_at_all_end, 3, end<Direction::read, none>)
DPM_ROUTE(MPI_File_write_at_all_end, 3, end<Direction::write, none>)

DPM_ROUTE_AND_LARGE(MPI_File_read, 5, Read<alone, MPI_Status>::by<individual>)
DPM_ROUTE_AND_LARGE(MPI_File_write, 5, Write<alone, MPI_Status>::by<individual>)
DPM_ROUTE_AND_LARGE(MPI_File_iread, 5, Read<alone, MPI_Request>::by<individual>)
DPM_ROUTE_AND_LARGE(MPI_File_iwrite, 5, Write<alone, MPI_Request>::by<individual>)
DPM_ROUTE_AND_LARGE(MPI_File_read_all, 5, Read<together, MPI_Status>::by<individual>)
DPM_ROUTE_AND_LARGE(MPI_File_write_all, 5, Write<together, MPI_Status>::by<individual>)
DPM_ROUTE_AND_LARGE(MPI_File_iread_all, 5, Read<together, MPI_Request>::by<individual>)
DPM_ROUTE_AND_LARGE(MPI_File_iwrite_all, 5, Write<together, MPI_Request>::by<individual>)
DPM_ROUTE_AND_LARGE(MPI_File_read_all_begin, 4, Read<together>::by<individual>)
DPM_ROUTE_AND_LARGE(MPI_File_write_all_begin, 4, Write<together>::by<individual>)
DPM_ROUTE(MPI_File_read_all_end, 3, end<Direction::read, individual>)
DPM_ROUTE(MPI_File_write_all_end, 3, end<Direction::write, individual>)

DPM_ROUTE_AND_LARGE(MPI_File_read_shared, 5, Read<alone, MPI_Status>::by<shared>)
DPM_ROUTE_AND_LARGE(MPI_File_write_shared, 5, Write<alone, MPI_Status>::by<shared>)
DPM_ROUTE_AND_LARGE(MPI_File_iread_shared, 5, Read<alone, MPI_Request>::by<shared>)
DPM_ROUTE_AND_LARGE(MPI_File_iwrite_shared, 5, Write<alone, MPI_Request>::by<shared>)
DPM_ROUTE_AND_LARGE(MPI_File_read_ordered, 5, Read<together, MPI_Status>::by<shared>)
DPM_ROUTE_AND_LARGE(MPI_File_write_ordered, 5, Write<together, MPI_Status>::by<shared>)
DPM_ROUTE_AND_LARGE(MPI_File_read_ordered_begin, 4, Read<together>::by<shared>)
DPM_ROUTE_AND_LARGE(MPI_File_write_ordered_begin, 4, Write<together>::by<shared>)
DPM_ROUTE(MPI_File_read_ordered_end, 3, end<Direction::read, shared>)
DPM_ROUTE(MPI_File_write_ordered_end, 3, end<Direction::write, shared>)

}  // namespace libdpm::api
