#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <map>
#include <set>

#include "base/limits.hpp"
#include "base/shared_cache.hpp"
#include "base/worker_pool.hpp"
#include "content/frame_remnant.hpp"

namespace sf {

/// The solid frames that were used last, each decoded as far as has been needed. Safe to use from several
/// threads.
class FrameCache {
 public:
  explicit FrameCache(size_t budget) : budget_{budget}, limit_{std::min<size_t>(budget, 64 * MiB)} {}

  /// Gets the position of a chunk among those asked for, and its verified bytes, or nothing if it is damaged.
  using Take = std::function<void(size_t, std::optional<std::string_view>)>;
  /// Fills a buffer of the frame's size, and may shorten it.
  using Fetch = std::function<void(Buffer&)>;
  void read(const Slice& slice, std::span<const ChunkPlace> chunks, const Fetch& fetch, const Take& take);
  /// True once for a frame that is being read in order. Threads that meet an undecoded frame together must
  /// take turns at it, so the caller had better decode the following one while the others are busy with this
  /// one.
  bool should_decode_next(const Slice& slice);
  void decode_ahead(const Slice& slice, const Fetch& fetch);
  void drop(const Slice& slice);
  /// The work so far.
  uint64_t bytes_decoded() const { return bytes_decoded_; }

 private:
  using Key = std::pair<AggregateId, uint64_t>;
  struct Frame;
  using Order = std::list<std::shared_ptr<Frame>>;

  /// Notes that the chunks are served.
  std::shared_ptr<Frame> frame_for(const Slice& slice, std::span<const ChunkPlace> chunks);
  std::shared_ptr<Frame> add_frame(const Key& key, size_t size);
  void decode(Frame& frame, const Slice& slice, size_t needed, const Fetch& fetch);
  void remove(Order::iterator frame);

  size_t budget_;
  size_t limit_;
  std::mutex mutex_;
  std::set<Key> met_;
  int repeats_ = 0;
  /// Each frame that has been read through pays for one that is decoded ahead.
  unsigned credit_ = 0;
  size_t weight_ = 0;
  /// The latest first.
  Order order_;
  std::map<Key, Order::iterator> frames_;
  SharedCache<std::string, FrameRemnant> remnants_{affordable_room(16 * MiB)};
  std::atomic<uint64_t> bytes_decoded_ = 0;
};

}  // namespace sf
