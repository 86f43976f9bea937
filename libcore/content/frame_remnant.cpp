#include "content/frame_remnant.hpp"

namespace sf {
namespace {

constexpr size_t page_size = ServedPages::page_size;

}  // namespace

ServedPages::ServedPages(size_t frame_size)
    : unserved_((frame_size + page_size - 1) / page_size, page_size), pages_left_{unserved_.size()} {
  if (frame_size % page_size != 0) unserved_.back() = frame_size % page_size;
}

void ServedPages::add(const ChunkPlace& place) {
  const size_t end = size_t{place.offset} + place.length;
  for (size_t page = place.offset / page_size; page < unserved_.size() && page * page_size < end; ++page) {
    if (is_served(page)) continue;
    const size_t overlap =
        std::min(end, (page + 1) * page_size) - std::max<size_t>(place.offset, page * page_size);
    unserved_[page] -= std::min<size_t>(overlap, unserved_[page]);
    if (is_served(page)) --pages_left_;
  }
}

FrameRemnant::FrameRemnant(std::string_view frame, const ServedPages& served) {
  for (uint32_t page = 0; page * page_size < frame.size(); ++page) {
    if (!served.is_served(page)) pages_.push_back(page);
  }
  bytes_.reserve(pages_.size() * page_size);
  for (const uint32_t page : pages_) bytes_ += frame.substr(page * page_size, page_size);
}

std::optional<std::string_view> FrameRemnant::find(ChunkPlace place) const {
  if (place.length == 0) return std::nullopt;
  const size_t first = place.offset / page_size;
  const size_t last = (size_t{place.offset} + place.length - 1) / page_size;
  const auto start = std::ranges::lower_bound(pages_, first);
  if (std::cmp_not_equal(std::ranges::upper_bound(pages_, last) - start, last - first + 1))
    return std::nullopt;
  place.offset = static_cast<uint32_t>((start - pages_.begin()) * page_size + place.offset % page_size);
  return chunk_in_frame(place, bytes_);
}

}  // namespace sf
