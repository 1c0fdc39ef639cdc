#include "comm/coll/lanes.hpp"

#include <bit>
#include <cmath>

#include "comm/coll/stages.hpp"

namespace libdpm::comm {

// A leader's work falls with the number of lanes, and the messages through a host's network interface rise with it. The
// sum is least at a number that grows as the root of the size.
int Lanes::count_for(const ScheduleBuilder& all, std::size_t size) {
  constexpr double size_for_one_lane = 32 << 10;
  const double best = std::sqrt(static_cast<double>(size) / size_for_one_lane);
  const std::size_t items = size / all.schedule.reduction().item_size();
  const auto most = static_cast<double>(std::min<std::size_t>(all.hosts().fewest_ranks(), items));
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp(best, 1.0, most))));
}

Lanes::Lanes(const ScheduleBuilder& all, Partition lane_pieces)
    : levels(all),
      pieces(std::move(lane_pieces)),
      lane(teams_on(levels.own.host).part_of(levels.own.index)),
      builder(levels.local.subset(levels.own.index - local_leader(lane), teams_on(levels.own.host).count(lane),
                                  Locality::one_host,
                                  [first = local_leader(lane)](int index) { return first + index; })),
      leaders(all.subset(levels.own.host, levels.hosts.hosts(), Locality::network,
                         [this](int host) { return leader(lane, host); })),
      team_shares(shares_of(lane)),
      local_shares(levels.local.size, [this](int index) {
        const int its_lane = teams_on(levels.own.host).part_of(index);
        return shares_of(its_lane).size(index - local_leader(its_lane), 1);
      }) {}

Partition Lanes::shares_of(int of_lane) const {
  return even_shares(builder, pieces.size(of_lane, 1), teams_on(levels.own.host).count(of_lane));
}

void Lanes::reduce_to_leaders(const Buffer& input, const Buffer& piece) const {
  const Buffer share = piece.size() > 0 ? team_shares.block(piece, builder.rank)
                                        : builder.schedule.scratch(team_shares.size(builder.rank, 1));
  add_pairwise_reduce_scatter(levels.local, input, share, local_shares);
  add_linear_gather(builder, share, piece, team_shares, 0);
}

}  // namespace libdpm::comm
