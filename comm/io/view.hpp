#pragma once

#include "comm/data/layout.hpp"

namespace libdpm::comm {

/// Which bytes of a file a rank sees, where the data representation is native. They form a stream, in which a
/// position counts bytes. It can be sent to another process.
class View {
 public:
  View() = default;
  View(std::int64_t displacement, const Layout& file_type)
      : displacement_(displacement), layout_(std::make_shared<Layout>(file_type)) {}

  bool has_holes() const { return layout_->size() > 0 && !layout_->is_contiguous(2); }
  /// Whether each byte of the stream lies after the one before. The rest needs that.
  bool is_ascending() const;

  std::int64_t offset_of(std::int64_t position) const;
  /// The first position from `first` up to `end` that lies at or after the offset, or else `end`.
  std::int64_t position_of(std::int64_t offset, std::int64_t first, std::int64_t end) const;

  /// The stream from `first` up to `end`, in memory that stands for the file from `offset` on.
  Buffer in_image(const std::byte* image, std::int64_t offset, std::int64_t first, std::int64_t end) const;

  void serialize(auto& archive) { archive(displacement_, *layout_); }

 private:
  std::int64_t displacement_ = 0;
  std::shared_ptr<Layout> layout_ = std::make_shared<Layout>();
};

}  // namespace libdpm::comm
