#pragma once

// A group whose members all share this process's native MPI is that MPI's, wherever it came from, so that its calls
// take it. Any other has a stand-in: a native group with one member.

#include "api/entry/runtime.hpp"
#include "api/objects/comm_errors.hpp"
#include "comm/construct/member_list.hpp"
#include "comm/native/handle_table.hpp"
#include "group/group.hpp"

namespace libdpm::api {

class SpanningGroup final : public ErrorTarget {
 public:
  static SpanningGroup* find(MPI_Group handle) { return table.find(handle); }

  /// A new handle for the program to free.
  static MPI_Group publish(Group members);
  static void free(MPI_Group& handle);

  const Group& members() const { return members_; }
  void handle(int code, const std::string& text) const override { CommErrors().handle(code, text); }

 private:
  explicit SpanningGroup(Group members) : members_(runtime().engine, std::move(members)) {}

  static inline comm::HandleTable<MPI_Group, SpanningGroup> table;
  /// The program may yet make a communicator of it, after its last one with these members is gone.
  comm::KnownGroup members_;
};

/// Whoever owns the handle. Throws Error(Failure::group) for MPI_GROUP_NULL.
Group group_of(MPI_Group handle);

/// MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
int compare_groups(const Group& first, const Group& second);

}  // namespace libdpm::api
