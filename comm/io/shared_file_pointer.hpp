#pragma once

#include <memory>

#include "comm/communicator/communicator.hpp"

namespace libdpm::comm {

/// What the ranks that have a file open share: its shared pointer, and the lock of atomic mode. Rank 0 keeps both, and
/// answers on whichever thread makes progress, so it may compute meanwhile.
///
/// Any thread of the user's may call, without the engine's lock. Once a member's job has failed, every call throws.
class SharedFilePointer {
 public:
  /// Every rank makes one at the same point among its collectives, and keeps it until all are done with theirs.
  explicit SharedFilePointer(Communicator& communicator);
  ~SharedFilePointer();

  /// Where the pointer was.
  std::int64_t advance(std::int64_t distance);
  void move_to(std::int64_t position);

  /// In order of arrival.
  void lock();
  void unlock();

 private:
  struct Request;
  class Server;

  /// A rank's threads get the answers of one kind in the order in which they asked. The two kinds may overtake.
  struct Tags {
    int request;
    int position;
    int grant;
  };

  std::int64_t ask(const Request& request, std::optional<int> answer_tag);

  Context& context_;
  const Tags tags_;
  std::unique_ptr<Server> server_;
};

}  // namespace libdpm::comm
