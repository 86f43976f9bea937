#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <set>

#include "format/slice.hpp"

namespace sf {

/// The solid frames that were used last, each decoded as far as has been needed. Safe to use from several
/// threads.
class FrameCache {
 public:
  explicit FrameCache(size_t budget) : budget_{budget}, limit_{std::min<size_t>(budget, 64 * MiB)} {}

  struct Decoded {
    /// Less than was needed if the frame is damaged.
    std::string_view bytes;
    std::shared_ptr<const void> owner;
  };
  /// The caller takes `wanted` bytes from among the first `needed`. `fetch` fills a buffer of the frame's
  /// size, and may shorten it.
  Decoded decode(const Slice& slice, size_t needed, size_t wanted, const std::function<void(Buffer&)>& fetch);
  void drop(const Slice& slice);
  /// The work so far.
  uint64_t bytes_decoded() const { return bytes_decoded_; }

 private:
  using Key = std::pair<AggregateId, uint64_t>;
  struct Frame;
  using Order = std::list<std::shared_ptr<Frame>>;

  std::shared_ptr<Frame> frame_of(const Slice& slice);
  void remove(Order::iterator frame);

  size_t budget_;
  size_t limit_;
  std::mutex mutex_;
  std::set<Key> met_;
  int repeats_ = 0;
  size_t weight_ = 0;
  /// The latest first.
  Order order_;
  std::map<Key, Order::iterator> frames_;
  std::atomic<uint64_t> bytes_decoded_ = 0;
};

}  // namespace sf
