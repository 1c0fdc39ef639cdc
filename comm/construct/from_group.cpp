#include "comm/construct/from_group.hpp"

#include <boost/crc.hpp>

#include <map>
#include <mutex>

#include "comm/construct/side.hpp"
#include "comm/construct/vote.hpp"
#include "comm/run/steps.hpp"

namespace libdpm::comm {
namespace {

/// The members have nothing to talk on yet, so each works the id out alone: from the group, the tag, and how often it
/// has been called with the two. No process has the rank -1, so it clashes with no id that one made up.
ContextId context_for(const Group& group, std::string_view tag) {
  boost::crc_optimal<64, 0x42f0e1eba9ea3693> checksum;
  checksum.process_bytes(group.runs().data(), group.runs().size() * sizeof(Run));
  checksum.process_bytes(tag.data(), tag.size());
  const JobId key{checksum.checksum()};

  static std::mutex mutex;
  static std::map<JobId, std::uint32_t> calls;
  const std::lock_guard lock(mutex);
  return {key, -1, 0, ++calls[key]};
}

}  // namespace

CommunicatorPtr create_from_group(const Group& group, std::string_view tag, MPI_Comm neighbours,
                                  const Problem& problem) {
  // A member of another job came into the group from a communicator, with its address. One of this job may not have.
  get_acquainted(neighbours, {}).finish(Expecting::data);
  answer_questions_on_votes();
  auto made = std::make_shared<Communicator>(context_for(group, tag), group);
  survey(*made, problem);
  return made;
}

}  // namespace libdpm::comm
