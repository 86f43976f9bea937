#pragma once

#include "content/chunk_reader.hpp"
#include "content/liveness.hpp"

namespace sf {

/// The bytes of a container, and where its chunks lie in them.
struct Container {
  Buffer bytes;
  SliceTable table;
};

/// How to store each chunk by itself.
struct ChunkEncoding {
  int level = default_level;
  std::shared_ptr<const Dictionary> dictionary;
  /// For a store in format 1.
  bool has_digests = false;
};

/// These two fill an empty container from chunks that lie end to end in `plain`. One of no length keeps only
/// its position. The first may exchange `plain` for the container's own memory, whose bytes then stay where
/// they are.
void fill_container(Container& container, Buffer& plain, std::span<const ChunkPlace> chunks,
                    const ChunkEncoding& encoding);
void fill_solid_container(Container& container, std::string_view plain, std::span<const ChunkPlace> chunks,
                          int level);

/// The live chunks of a container, verified.
struct LiveChunks {
  Slice slice;
  /// As they are stored, with the dead ones.
  Buffer stored;
  /// Decoded, end to end.
  Buffer plain;
  /// Dead ones have no length.
  std::vector<ChunkPlace> chunks;
};
/// Throws DamageError unless all of them verify.
LiveChunks read_live_chunks(ChunkReader& chunks, const SliceRow& row, const Liveness& liveness);
/// A container with only those. It compresses nothing again, except a solid frame that has lost chunks.
Container without_dead_chunks(LiveChunks live, bool has_digests);

/// Throws DamageError unless the aggregate has the size and the header that it was written with.
void check_envelope(Store& store, const AggregateInfo& aggregate);
/// Throws DamageError if the container has digests, and they are not as they were written.
void check_digests(Store& store, const Slice& slice);

}  // namespace sf
