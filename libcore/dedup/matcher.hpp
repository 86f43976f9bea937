#pragma once

#include "dedup/fingerprint_cache.hpp"
#include "dedup/options.hpp"
#include "dedup/sparse_index.hpp"

namespace sf {

/// Finds known chunks for batches of fingerprints, through the sparse index.
class Matcher {
 public:
  Matcher(FingerprintCache& cache, const DedupOptions& options)
      : cache_{cache}, options_{options}, index_{options.index_memory()} {}

  /// Zeros stand for chunks that were dropped.
  void add_container(ChunkId first, std::span<const Fingerprint> fingerprints);
  /// For each fingerprint, a chunk that has it and that `usable` accepts, or 0.
  /// `suggested` holds a container for each hit in some other index.
  std::vector<ChunkId> match(std::span<const Fingerprint> batch, std::vector<ChunkId> suggested = {},
                             const std::function<bool(ChunkId)>& usable = {});
  IndexReport report() const;

 private:
  void remember(ChunkId container);
  std::vector<ChunkId> choose_champions(std::vector<ChunkId> hits) const;

  FingerprintCache& cache_;
  DedupOptions options_;
  SparseIndex index_;
  std::vector<ChunkId> containers_;
  std::unordered_map<uint64_t, ChunkId> successors_;
  /// Containers that matched lately. Duplicates come in runs, which go on past the last hook.
  std::deque<ChunkId> recent_;
  size_t batches_since_run_ = 0;
};

}  // namespace sf
