#pragma once

#include <map>
#include <mutex>
#include <set>

#include "format/slice.hpp"
#include "io/file.hpp"

namespace sf {

/// Remembers decoded slices. Safe to use from several threads.
///
/// Decoding a slice takes ten times as long as reading one of its chunks. So where random reads outgrow the
/// memory, the places go to a temporary file, from which one can be read by itself.
class SliceCache {
 public:
  using Handle = std::shared_ptr<const Slice>;

  /// A chunk takes 20 bytes of `budget`.
  explicit SliceCache(size_t budget) : most_chunks_{budget / sizeof(ChunkPlace)} {}

  /// The whole slice that spans `chunk`, or null.
  Handle find(ChunkId chunk) const;
  void add(const Handle& slice);
  /// These two are for reading single chunks: what is found may have only `chunk`.
  Handle find_part(ChunkId chunk) const;
  void add_for_parts(const Handle& slice);
  void clear();

 private:
  /// A slice without its places, which lie in the file.
  struct Spilled {
    Slice outline;
    size_t count = 0;
    uint64_t position = 0;
  };

  /// Returns false if the temporary directory cannot take it.
  bool spill(const Slice& slice);

  size_t most_chunks_;
  mutable std::mutex mutex_;
  std::map<ChunkId, Handle> slices_;
  size_t chunks_ = 0;
  /// The first chunks of the slices that memory has had no room for.
  std::set<ChunkId> evicted_;
  std::map<ChunkId, Spilled> spilled_;
  /// No byte of it is ever overwritten, since it is read without the mutex.
  std::shared_ptr<const File> file_;
  uint64_t file_size_ = 0;
  bool can_spill_ = true;
};

}  // namespace sf
