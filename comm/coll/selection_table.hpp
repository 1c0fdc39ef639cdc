#pragma once

#include <algorithm>
#include <limits>

#include "comm/coll/selection.hpp"

namespace libdpm::comm::selection_table {

constexpr int host = static_cast<int>(Locality::one_host);
constexpr int oversubscribed = static_cast<int>(Locality::oversubscribed_host);
constexpr int network = static_cast<int>(Locality::network);
constexpr int wide_cluster = static_cast<int>(Locality::wide_cluster);
constexpr int cluster = static_cast<int>(Locality::cluster) | wide_cluster;
constexpr int any_host = host | oversubscribed, any_network = network | cluster, anywhere = any_host | any_network;

constexpr int many = std::numeric_limits<int>::max();
constexpr std::size_t kib = 1 << 10, mib = 1 << 20, huge = std::numeric_limits<std::size_t>::max();

struct Rule {
  Family family;
  int localities;
  int most_ranks;
  std::size_t most_bytes;
  Algorithm algorithm;
};

using enum Algorithm;
using enum Family;

// The first rule that fits, and whose algorithm is possible, is taken. Each family's last one always is.
//
// On one host, a message of over 16 KiB is copied by its receiver, so sending it to many at once costs the sender
// little. On an oversubscribed host, each round costs every rank a turn on a processor, so few rounds and few messages
// matter more than balance.
// clang-format off
constexpr Rule rules[] = {
    // family        where           ranks  bytes       algorithm
    {barrier,        anywhere,       2,     huge,       dissemination},
    {barrier,        oversubscribed, 64,    huge,       linear},
    {barrier,        cluster,        many,  huge,       node_aware},
    {barrier,        anywhere,       many,  huge,       dissemination},

    {bcast,          anywhere,       2,     huge,       linear},
    {bcast,          host,           8,     huge,       linear},
    {bcast,          oversubscribed, 64,    huge,       linear},
    {bcast,          any_host,       many,  16 * kib,   binomial},
    {bcast,          any_host,       many,  huge,       linear},
    {bcast,          cluster,        many,  huge,       node_aware},
    {bcast,          network,        4,     256 * kib,  binomial},
    {bcast,          network,        many,  64 * kib,   binomial},
    {bcast,          network,        many,  1 * mib,    scatter_allgather},
    {bcast,          anywhere,       many,  huge,       pipelined_tree},

    {gather,         any_host,       16,    huge,       linear},
    {gather,         oversubscribed, 64,    huge,       linear},
    {gather,         any_host,       many,  256,        binomial},
    {gather,         cluster,        many,  32 * kib,   node_aware},
    {gather,         network,        4,     huge,       linear},
    {gather,         network,        many,  32 * kib,   binomial},
    {gather,         anywhere,       many,  huge,       linear},

    {gatherv,        any_host,       many,  huge,       linear},
    {gatherv,        any_network,    32,    huge,       linear},
    {gatherv,        any_network,    many,  8 * kib,    padded},
    {gatherv,        anywhere,       many,  huge,       linear},

    {scatter,        any_host,       16,    huge,       linear},
    {scatter,        oversubscribed, 64,    huge,       linear},
    {scatter,        any_host,       many,  256,        binomial},
    {scatter,        cluster,        many,  32 * kib,   node_aware},
    {scatter,        network,        4,     huge,       linear},
    {scatter,        network,        many,  32 * kib,   binomial},
    {scatter,        anywhere,       many,  huge,       linear},

    {scatterv,       any_host,       many,  huge,       linear},
    {scatterv,       any_network,    32,    huge,       linear},
    {scatterv,       any_network,    many,  8 * kib,    padded},
    {scatterv,       anywhere,       many,  huge,       linear},

    {allgather,      anywhere,       2,     huge,       linear},
    {allgather,      any_host,       4,     huge,       linear},
    {allgather,      oversubscribed, 64,    16 * kib,   through_root},
    {allgather,      any_host,       many,  4 * kib,    recursive_doubling},
    {allgather,      any_host,       many,  4 * kib,    bruck},
    {allgather,      any_host,       many,  huge,       linear},
    {allgather,      cluster,        many,  256 * kib,  node_aware},
    {allgather,      network,        many,  256 * kib,  recursive_doubling},
    {allgather,      network,        many,  256 * kib,  bruck},
    {allgather,      anywhere,       many,  huge,       ring},

    {alltoall,       anywhere,       4,     huge,       linear},
    {alltoall,       wide_cluster,   many,  32,         bruck},
    {alltoall,       cluster,        many,  1 * kib,    node_aware},
    {alltoall,       network,        15,    huge,       linear},
    {alltoall,       any_host,       32,    huge,       linear},
    {alltoall,       anywhere,       many,  256,        bruck},
    {alltoall,       oversubscribed, many,  huge,       linear},
    {alltoall,       anywhere,       many,  huge,       pairwise},

    {alltoallv,      anywhere,       16,    huge,       linear},
    {alltoallv,      oversubscribed, many,  huge,       linear},
    {alltoallv,      anywhere,       32,    huge,       pairwise},
    {alltoallv,      cluster,        many,  1 * kib,    padded},
    {alltoallv,      network,        many,  256,        padded},
    {alltoallv,      anywhere,       many,  huge,       pairwise},

    {reduce,         any_host,       2,     1 * mib,    linear},
    {reduce,         any_host,       2,     huge,       pairwise},
    {reduce,         host,           4,     4 * kib,    linear},
    {reduce,         oversubscribed, 64,    16 * kib,   linear},
    {reduce,         oversubscribed, many,  256 * kib,  binomial},
    {reduce,         oversubscribed, 8,     huge,       pairwise},
    {reduce,         oversubscribed, many,  huge,       pipelined_tree},
    {reduce,         host,           many,  128 * kib,  binomial},
    {reduce,         host,           many,  huge,       pairwise},
    {reduce,         cluster,        many,  32 * kib,   node_aware},
    {reduce,         cluster,        many,  huge,       multi_leader},
    {reduce,         any_network,    2,     huge,       binomial},
    {reduce,         any_network,    many,  32 * kib,   binomial},
    {reduce,         anywhere,       many,  huge,       recursive_halving},

    {allreduce,      any_host,       2,     16 * kib,   recursive_doubling},
    {allreduce,      any_host,       2,     huge,       pairwise},
    {allreduce,      oversubscribed, many,  256 * kib,  through_root},
    {allreduce,      host,           many,  8 * kib,    recursive_doubling},
    {allreduce,      host,           many,  128 * kib,  recursive_halving},
    {allreduce,      any_host,       many,  huge,       pairwise},
    {allreduce,      cluster,        many,  32 * kib,   node_aware},
    {allreduce,      cluster,        many,  huge,       multi_leader},
    {allreduce,      any_network,    2,     256 * kib,  recursive_doubling},
    {allreduce,      any_network,    many,  32 * kib,   recursive_doubling},
    {allreduce,      any_network,    16,    1 * mib,    recursive_halving},
    {allreduce,      any_network,    16,    huge,       ring},
    {allreduce,      anywhere,       many,  huge,       recursive_halving},

    {reduce_scatter, anywhere,       2,     huge,       pairwise},
    {reduce_scatter, any_host,       4,     huge,       pairwise},
    {reduce_scatter, oversubscribed, many,  16 * kib,   through_root},
    {reduce_scatter, host,           many,  16 * kib,   recursive_halving},
    {reduce_scatter, any_host,       many,  huge,       pairwise},
    {reduce_scatter, cluster,        many,  8 * kib,    through_root},
    {reduce_scatter, cluster,        many,  huge,       multi_leader},
    {reduce_scatter, any_network,    4,     huge,       pairwise},
    {reduce_scatter, any_network,    16,    1 * mib,    recursive_halving},
    {reduce_scatter, any_network,    16,    huge,       ring},
    {reduce_scatter, anywhere,       many,  huge,       recursive_halving},

    {scan,           anywhere,       3,     huge,       chain},
    {scan,           oversubscribed, 64,    huge,       chain},
    {scan,           host,           4,     huge,       chain},
    {scan,           any_host,       many,  64 * kib,   recursive_doubling},
    {scan,           any_host,       32,    huge,       chain},
    {scan,           cluster,        many,  32 * kib,   node_aware},
    {scan,           cluster,        many,  huge,       multi_leader},
    {scan,           any_network,    many,  32 * kib,   recursive_doubling},
    {scan,           anywhere,       many,  huge,       recursive_halving},
};
// clang-format on

static_assert(std::ranges::is_sorted(rules, {}, &Rule::family));
static_assert(std::ranges::count_if(rules, [](const Rule& rule) {
                return rule.localities == anywhere && rule.most_ranks == many && rule.most_bytes == huge;
              }) == family_count);

}  // namespace libdpm::comm::selection_table
