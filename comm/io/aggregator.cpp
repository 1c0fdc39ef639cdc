#include "comm/io/aggregator.hpp"

#include <algorithm>
#include <numeric>

#include "comm/run/steps.hpp"
#include "rte/base/codec.hpp"

namespace libdpm::comm {
namespace {

/// A multiple of file systems' usual stripes that still fits a core's cache.
constexpr std::int64_t stripe_size = 1 << 20;

/// Every rank holds every view, which only types with very many irregular blocks make large.
constexpr std::int64_t max_views_size = 64 << 20;

/// What a rank tells the others of its view.
struct Offer {
  std::int64_t size = 0;
  std::int64_t has_holes = 0;
};

}  // namespace

std::unique_ptr<Aggregator> Aggregator::create(Communicator& communicator, const NativeFile& bytes,
                                               const std::optional<View>& view) {
  const Bytes own = view && view->is_ascending() ? rte::encode(*view) : Bytes();
  const std::vector<Offer> offers = gather_from_all(communicator.shape(), communicator.next_scope(),
                                                    Offer{std::ssize(own), view && view->has_holes()});
  const auto add_size = [](std::int64_t sum, const Offer& offer) { return sum + offer.size; };
  if (std::ranges::count(offers, 0, &Offer::size) > 0 || std::ranges::count(offers, 1, &Offer::has_holes) == 0 ||
      std::accumulate(offers.begin(), offers.end(), std::int64_t(), add_size) > max_views_size) {
    return nullptr;
  }
  std::vector<Bytes> encoded(offers.size());
  std::vector<Buffer> blocks(offers.size());
  for (std::size_t rank = 0; rank < offers.size(); ++rank) {
    encoded[rank].resize(offers[rank].size);
    blocks[rank] = {encoded[rank].data(), encoded[rank].size()};
  }
  perform(allgatherv(communicator.shape(), Buffer(own.data(), own.size()), blocks), communicator.next_scope());
  std::vector<View> views;
  std::ranges::transform(encoded, std::back_inserter(views), rte::decode<View>);
  return std::make_unique<Aggregator>(communicator, bytes, std::move(views));
}

bool Aggregator::write(const Buffer& data, std::int64_t position, Problem& problem) {
  parts_ = gather_from_all(communicator_.shape(), communicator_.next_scope(),
                           Range{position, position + static_cast<std::int64_t>(data.size())});
  const std::optional<Range> span = worthwhile_span();
  if (!span) return false;
  const std::int64_t round_size = stripe_size * communicator_.size();
  for (std::int64_t first = span->first / stripe_size * stripe_size; first < span->end; first += round_size) {
    write_round(data, {first, first + round_size}, problem);
  }
  return true;
}

/// The bytes of the file from the first that is written to the last, if the ranks' parts interleave and fill most.
std::optional<Aggregator::Range> Aggregator::worthwhile_span() const {
  Range span{INT64_MAX, 0};
  std::int64_t written = 0, spanned = 0;
  for (std::size_t rank = 0; rank < parts_.size(); ++rank) {
    if (parts_[rank].size() == 0) continue;
    const Range own{views_[rank].offset_of(parts_[rank].first), views_[rank].offset_of(parts_[rank].end - 1) + 1};
    span = {std::min(span.first, own.first), std::max(span.end, own.end)};
    written += parts_[rank].size();
    spanned += own.size();
  }
  if (written == 0 || spanned == written || spanned <= span.size() || written < span.size() / 4) return {};
  return span;
}

/// The part of a rank's stream that goes into a stripe.
Aggregator::Range Aggregator::share_of(int rank, Range stripe) const {
  const auto [first, end] = parts_[rank];
  return {views_[rank].position_of(stripe.first, first, end), views_[rank].position_of(stripe.end, first, end)};
}

/// Rank i has the round's stripe i. Both ends of each message can work out what it holds.
void Aggregator::write_round(const Buffer& data, Range round, Problem& problem) {
  const int self = communicator_.rank(), size = communicator_.size();
  const auto stripe_of = [&](int rank) {
    return Range{round.first + rank * stripe_size, round.first + (rank + 1) * stripe_size};
  };
  std::vector<Range> shares(size);
  Range filled{INT64_MAX, 0};
  for (int rank = 0; rank < size; ++rank) {
    const Range share = shares[rank] = share_of(rank, stripe_of(self));
    if (share.size() == 0) continue;
    filled = {std::min(filled.first, views_[rank].offset_of(share.first)),
              std::max(filled.end, views_[rank].offset_of(share.end - 1) + 1)};
  }
  image_.resize(std::max<std::int64_t>(filled.size(), 0));
  const auto transfer = [&](Direction direction) {
    const MPI_Offset offset = filled.first;
    if (problem || image_.empty()) return;
    problem = problem_of([&] {
      const MPI_Count moved = bytes_.transfer(direction, &offset, {image_.data(), filled.size(), MPI_BYTE});
      if (direction == Direction::write && moved != filled.size()) {
        fail(Failure::io, "the native MPI wrote only {} of the {} bytes at offset {}", moved, filled.size(), offset);
      }
    });
  };
  if (!image_.empty() && has_holes(filled, shares)) transfer(Direction::read);

  std::vector<Buffer> out(size), in(size);
  for (int rank = 0; rank < size; ++rank) {
    const Range share = share_of(self, stripe_of(rank));
    out[rank] = data.slice(share.first - parts_[self].first, share.size());
    in[rank] = views_[rank].in_image(image_.data(), filled.first, shares[rank].first, shares[rank].end);
  }
  perform(alltoallv(communicator_.shape(), out, in), communicator_.next_scope());
  transfer(Direction::write);
}

/// Marks each rank's bytes in the image, since sizes that add up could still overlap. Holes are left zero, which is
/// what those past the end of the file must be.
bool Aggregator::has_holes(Range stripe, std::span<const Range> shares) {
  static const Bytes marks(stripe_size, std::byte{1});
  std::memset(image_.data(), 0, image_.size());
  for (std::size_t rank = 0; rank < shares.size(); ++rank) {
    const auto [first, end] = shares[rank];
    views_[rank].in_image(image_.data(), stripe.first, first, end).unpack(0, std::span(marks).first(end - first));
  }
  return std::memchr(image_.data(), 0, image_.size()) != nullptr;
}

}  // namespace libdpm::comm
