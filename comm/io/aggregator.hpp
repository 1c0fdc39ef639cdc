#pragma once

#include "comm/communicator/communicator.hpp"
#include "comm/io/native_file.hpp"
#include "comm/io/view.hpp"
#include "comm/run/problem.hpp"

namespace libdpm::comm {

/// Two-phase collective writes, for one view of a file. Where the ranks' bytes interleave, each writing its own would
/// take many small writes, or locks. So the file is cut into stripes, and one rank collects each and writes it whole.
class Aggregator {
 public:
  /// Collective. Null on all ranks unless all give a view, and aggregating can pay for those views.
  /// `bytes` is the same file with the default view, open for reading and writing.
  static std::unique_ptr<Aggregator> create(Communicator& communicator, const NativeFile& bytes,
                                            const std::optional<View>& view);

  Aggregator(Communicator& communicator, const NativeFile& bytes, std::vector<View> views)
      : communicator_(communicator), bytes_(bytes), views_(std::move(views)) {}

  /// Collective: writes `data` from that position of the caller's stream on. False, on all ranks, if they had better
  /// write by themselves. A rank whose writing fails goes on to the end, and then has a problem.
  bool write(const Buffer& data, std::int64_t position, Problem& problem);

 private:
  struct Range {
    std::int64_t first = 0;
    std::int64_t end = 0;

    std::int64_t size() const { return end - first; }
  };

  std::optional<Range> worthwhile_span() const;
  Range share_of(int rank, Range stripe) const;
  void write_round(const Buffer& data, Range round, Problem& problem);
  bool has_holes(Range stripe, std::span<const Range> shares);

  Communicator& communicator_;
  const NativeFile& bytes_;
  const std::vector<View> views_;
  /// Of the present call: the part of its stream that each rank writes.
  std::vector<Range> parts_;
  Bytes image_;
};

}  // namespace libdpm::comm
