#include "comm/construct/from_group.hpp"

#include <boost/crc.hpp>

#include <map>

#include "comm/construct/vote.hpp"
#include "comm/run/steps.hpp"

namespace libdpm::comm {
namespace {

/// How often each group and tag has been used, by their checksum.
struct CallsFromGroups {
  explicit CallsFromGroups(ProgressEngine&) {}
  std::map<JobId, std::uint32_t> counts;
};

/// The members have nothing to talk on yet, so each works the id out alone: from the group, the tag, and how often it
/// has been called with the two. No process has the rank -1, so it clashes with no id that one made up.
ContextId context_for(ProgressEngine& engine, const Group& group, std::string_view tag) {
  boost::crc_optimal<64, 0x42f0e1eba9ea3693> checksum;
  checksum.process_bytes(group.runs().data(), group.runs().size() * sizeof(Run));
  checksum.process_bytes(tag.data(), tag.size());
  const JobId key{checksum.checksum()};
  const Locked locked(engine.progress_lock());
  return {key, -1, 0, ++engine.service<CallsFromGroups>().counts[key]};
}

}  // namespace

CommunicatorPtr create_from_group(ProgressEngine& engine, const Group& group, std::string_view tag,
                                  const Problem& problem) {
  answer_questions_on_votes(engine);
  auto made = std::make_shared<Communicator>(engine, context_for(engine, group, tag), group);
  survey(*made, problem);
  return made;
}

}  // namespace libdpm::comm
