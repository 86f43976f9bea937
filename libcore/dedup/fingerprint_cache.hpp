#pragma once

#include "content/chunk_reader.hpp"
#include "format/hooks.hpp"
#include "io/spill_buffer.hpp"

namespace sf {

/// Chunks get their ids at the commit. Until then they go by ids from here on, 1,024 to a container.
inline constexpr ChunkId first_provisional_chunk{uint64_t{1} << 62};
inline bool is_provisional(ChunkId chunk) {
  return chunk >= first_provisional_chunk;
}
inline ChunkId first_chunk_of_provisional(uint64_t container) {
  return first_provisional_chunk + container * max_container_chunks;
}
inline uint64_t provisional_container_of(ChunkId chunk) {
  return (chunk - first_provisional_chunk) / max_container_chunks;
}

inline uint64_t provisional_position_of(ChunkId chunk) {
  return (chunk - first_provisional_chunk) % max_container_chunks;
}

/// The fingerprints of containers, of which a bounded number stay in memory.
class FingerprintCache {
 public:
  /// Empty where the container is gone.
  using Fingerprints = std::shared_ptr<const std::vector<Fingerprint>>;

  FingerprintCache(ChunkReader& chunks, size_t budget) : chunks_{chunks}, cache_{budget} {}

  /// For a container that is not in the store yet.
  void add_provisional(ChunkId first, std::span<const Fingerprint> fingerprints);
  Fingerprints of_container(ChunkId first);

  uint64_t loads() const { return loads_; }

 private:
  std::vector<Fingerprint> load(ChunkId first);

  ChunkReader& chunks_;
  SharedCache<uint64_t, std::vector<Fingerprint>> cache_;
  SpillBuffer provisional_{2 * MiB};
  std::vector<std::pair<uint64_t, size_t>> provisional_places_;
  uint64_t loads_ = 0;
};

/// Reads the fingerprints of every container of the store, ahead and in parallel, and visits them in order.
void scan_fingerprints(ChunkReader& chunks, WorkerPool& pool, ChunkId end,
                       const std::function<void(const Slice&, std::vector<Fingerprint>&)>& visit);

}  // namespace sf
