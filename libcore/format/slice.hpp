#pragma once

#include <span>

#include "base/coding.hpp"
#include "base/hash.hpp"
#include "format/codec.hpp"

namespace sf {

inline constexpr size_t max_container_chunks = 1024;
inline constexpr size_t container_data_limit = 4 * MiB;
inline constexpr size_t max_chunk_size = 16 * MiB;

/// Where one chunk lies in its container. A chunk that compaction dropped has no length.
struct ChunkPlace {
  uint32_t offset = 0;
  uint32_t stored = 0;
  uint32_t length = 0;
  uint32_t checksum = 0;  ///< of the decoded bytes
  Codec codec = Codec::raw;
};

/// A container's description as the bundle and the log hold it.
struct SliceRow {
  ChunkId first;  ///< also names the container
  uint32_t count = 0;
  AggregateId aggregate;
  uint64_t offset = 0;
  DictionaryId dictionary;
  std::string table;  ///< see SliceTable
};

void fields(auto& io, Is<SliceRow> auto& row) {
  io(row.first, row.count, row.aggregate, row.offset, row.dictionary, row.table);
}

/// The chunks of one container, by position.
struct SliceTable {
  std::vector<ChunkPlace> chunks;
  uint32_t fingerprints_checksum = 0;

  /// Where the fingerprints start.
  uint32_t data_size() const { return chunks.empty() ? 0 : chunks.back().offset + chunks.back().stored; }
  size_t present() const;
  uint64_t container_size() const { return data_size() + present() * sizeof(Fingerprint); }

  std::string encode() const;
  /// Throws DamageError.
  static SliceTable decode(std::string_view encoded);
};

struct Slice : SliceTable {
  ChunkId first;
  AggregateId aggregate;
  uint64_t offset = 0;
  DictionaryId dictionary;

  explicit Slice(const SliceRow& row);
  bool spans(ChunkId chunk) const { return chunk >= first && chunk - first < chunks.size(); }
  bool holds(ChunkId chunk) const { return spans(chunk) && place(chunk).length != 0; }
  const ChunkPlace& place(ChunkId chunk) const { return chunks[chunk - first]; }
};

inline std::string_view bytes_of_all(std::span<const Fingerprint> fingerprints) {
  return {reinterpret_cast<const char*>(fingerprints.data()), fingerprints.size_bytes()};
}

/// Decodes a chunk into `into`, and returns whether it is what was stored.
bool decode_chunk(const ChunkPlace& place, std::string_view stored, const Dictionary* dictionary, char* into);

}  // namespace sf
