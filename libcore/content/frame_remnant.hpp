#pragma once

#include "format/slice.hpp"

namespace sf {

/// How much readers have had of each page of a decoded frame. Bytes that are read twice count twice.
class ServedPages {
 public:
  static constexpr size_t page_size = 4 * KiB;

  explicit ServedPages(size_t frame_size = 0);

  void add(const ChunkPlace& place);
  bool is_served(size_t page) const { return unserved_[page] == 0; }
  /// Of the pages, those that have been served.
  double share() const {
    return 1 - static_cast<double>(pages_left_) / static_cast<double>(unserved_.size());
  }

 private:
  std::vector<uint16_t> unserved_;
  size_t pages_left_;
};

/// A copy of the pages of a frame that nobody has had all of. A reader in the order of paths leaves a few
/// files of most frames for much later, and would decode each frame again for them.
class FrameRemnant {
 public:
  FrameRemnant(std::string_view frame, const ServedPages& served);

  size_t size() const { return bytes_.size(); }
  /// Nothing unless all of the chunk is here, and has its checksum.
  std::optional<std::string_view> find(ChunkPlace place) const;

 private:
  /// Their numbers in the frame, in order.
  std::vector<uint32_t> pages_;
  std::string bytes_;
};

}  // namespace sf
