#pragma once

#include <span>

#include "base/shared_cache.hpp"
#include "base/worker_pool.hpp"
#include "content/frame_cache.hpp"
#include "content/remote_aggregates.hpp"
#include "content/slice_cache.hpp"
#include "store/store.hpp"

namespace sf {

struct ChunkRead {
  ChunkId chunk;
  uint32_t length = 0;
  char* into = nullptr;      ///< null to verify only
  std::exception_ptr error;  ///< why the chunk could not be read
  /// The version of a file that has the chunk at `offset`, if the read is for one.
  const Entry* file = nullptr;
  uint64_t offset = 0;
};

/// Finds, fetches and verifies chunks. Safe to use from several threads.
///
/// This is the one place that knows that content may have moved since the bundle told where it lies: a
/// compaction copies chunks to other aggregates, and a dedup gives a file another copy of its bytes.
class ChunkReader {
 public:
  using SliceHandle = SliceCache::Handle;

  /// `budget` bounds the memory of the slices that it keeps, and also that of decoded frames, which may
  /// always have 64 MiB.
  explicit ChunkReader(Store& store, size_t budget = 32 * MiB)
      : store_{store}, slices_{budget}, frames_{std::max(budget, max_frame_size)} {}
  Store& store() { return store_; }
  /// Lets it keep copies of remote bytes. That is not for a reader that is to verify the store. Call this
  /// first.
  void allow_copies() {
    if (store_.is_remote()) remote_.emplace(store_);
  }

  /// The container whose ids include `chunk`, or null.
  SliceHandle slice_of(ChunkId chunk);
  /// The same, for a caller that is within a scope of `bundle`.
  SliceHandle slice_of(ChunkId chunk, Bundle& bundle);
  /// The same for a caller that keeps what it needs: the slice does not enter the cache.
  SliceHandle glance_at_slice(ChunkId chunk);
  /// Like slice_of(), but the result may have only `chunk`, which is quicker at random in a very large store.
  SliceHandle part_of_slice(ChunkId chunk, Bundle* bundle);
  /// Reads neighbours together. An error is a DamageError, or an ExpiredError for a file that has been freed.
  void read(std::span<ChunkRead> reads);
  /// The extents of `file` that overlap a range. Throws what read() would give as its error.
  std::vector<Extent> extents_of(const Entry& file, uint64_t offset = 0, uint64_t end = INT64_MAX,
                                 size_t limit = INT64_MAX);
  /// Calls `look` in a scope of the newest state that the log has, and returns whether that could be had.
  bool look_again(const std::function<void(Bundle&)>& look);
  /// How much it has decoded of solid frames.
  uint64_t frame_bytes_decoded() const { return frames_.bytes_decoded(); }

  /// Null for id 0. Throws DamageError.
  std::shared_ptr<const Dictionary> dictionary(DictionaryId id, Bundle& bundle);
  /// Forgets where chunks lie.
  void forget() { slices_.clear(); }

 private:
  struct Located {
    ChunkRead* read;
    const Slice* slice;
    uint64_t offset;
    const Dictionary* dictionary;
    const ChunkPlace& place() const { return slice->place(read->chunk); }
    uint64_t end() const { return offset + slice->stored_size_of(place()); }
  };

  /// Keeps alive what Located points at.
  using Held = std::vector<std::shared_ptr<const void>>;

  SliceHandle load_for_parts(ChunkId chunk, Bundle& bundle);
  std::vector<Located> locate(std::span<ChunkRead* const> reads, Bundle* newer, Held& held);
  void fetch(std::span<const Located> reads);
  void fetch_range(std::span<const Located> reads);
  /// Returns false unless all the chunks came from copies, or with them, and are right.
  bool fetch_with_copies(std::span<const Located> reads);
  FrameCache::Fetch fetcher_of(const Slice& slice, bool may_use_copies);
  void decode_next_frame(const Slice& slice);
  void fetch_frame(std::span<const Located> reads, bool may_use_copies);
  static bool decode(const Located& read, std::string_view stored);

  Store& store_;
  SliceCache slices_;
  FrameCache frames_;
  SharedCache<uint64_t, std::shared_ptr<const Dictionary>> dictionaries_{256};
  std::optional<RemoteAggregates> remote_;
  WorkerPool requests_{32};
};

}  // namespace sf
