// Each pair that talks has libdpm's own Connection at both ends, on a transport that is only a queue of events. So the
// counts include opening the links, and closing them again.

#include "world_of_jobs.hpp"

#include <bit>
#include <list>
#include <stdexcept>

#include "comm/engine/disconnect_barrier.hpp"
#include "comm/engine/overlay.hpp"
#include "support/fake_network.hpp"

namespace simulation {
namespace {

using namespace libdpm;
using comm::DisconnectBarrier;

class World {
 public:
  explicit World(int jobs) : members_(jobs) {
    std::vector<Run> runs;
    runs.reserve(jobs);
    for (int job = 0; job < jobs; ++job) runs.push_back({JobId(job), 0, 1});
    everyone_ = Group(runs);
    network.delivered = [this](comm::fake::Peer& at, const comm::Header& header, ByteView) {
      members_[at.self].barrier.hear(everyone_.at(at.other), static_cast<DisconnectBarrier::Step>(header.tag));
      advance(at.self);
    };
  }

  /// Each member has sent to its neighbours in the collectives, and flushes that first.
  void disconnect() {
    for (int job = 0; job < everyone_.size(); ++job) {
      for (const int neighbour : comm::ring_neighbours(job, everyone_.size())) {
        ++members_[job].flushes_left;
        network.peer(job, neighbour).connection.send(flushes_.emplace_back(*this, job));
      }
    }
    network.settle();
    if (!std::ranges::all_of(members_, [](const Member& member) { return member.barrier.is_over(); })) {
      throw std::logic_error("freeing a world of jobs hangs");
    }
  }

  void close_links() {
    for (auto& [pair, peer] : network.peers()) peer.connection.close_if_idle();
    network.settle();
    const auto is_left = [](const auto& entry) {
      return entry.second.verdict || !entry.second.connection.is_dormant();
    };
    if (network.links > 0 || std::ranges::any_of(network.peers(), is_left)) throw std::logic_error("a link is left");
  }

  comm::fake::Network network;

 private:
  struct Member {
    DisconnectBarrier barrier;
    int flushes_left = 0;
  };

  struct Flush final : comm::TransferDescriptor {
    Flush(World& own, int member) : world(own), job(member) { header.kind = comm::PacketKind::flush; }
    void transferred(const Error*) override {
      if (--world.members_[job].flushes_left > 0) return;
      world.members_[job].barrier.enter(world.everyone_, world.everyone_.at(job));
      world.advance(job);
    }

    World& world;
    int job;
  };

  void advance(int job) {
    for (const DisconnectBarrier::Notice& notice : members_[job].barrier.advance()) {
      network.peer(job, static_cast<int>(notice.to.job))
          .connection.notify({.tag = static_cast<int>(notice.step), .kind = comm::PacketKind::disconnect_barrier});
    }
  }

  Group everyone_;
  std::vector<Member> members_;
  std::list<Flush> flushes_;
};

}  // namespace

bool free_world_of_jobs(int jobs) {
  World world(jobs);
  world.disconnect();
  const std::int64_t to_free = world.network.packets;
  const int links = world.network.links / 2;
  world.close_links();
  fmt::print("| {} | {} | {} | {} |\n", jobs, links, to_free, world.network.packets - to_free);
  return world.network.packets <= 12L * jobs * std::bit_width<unsigned>(jobs);
}

}  // namespace simulation
