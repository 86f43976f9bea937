#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "base/coding.hpp"
#include "base/hash.hpp"
#include "format/codec.hpp"

namespace sf {

inline constexpr size_t max_container_chunks = 1024;
inline constexpr size_t container_data_limit = 4 * MiB;
inline constexpr size_t max_chunk_size = 16 * MiB;

inline constexpr size_t max_frame_size = 64 * MiB;

/// Where one chunk lies in its container. A chunk that compaction dropped has no length.
struct ChunkPlace {
  /// In a solid frame, among the decoded bytes.
  uint32_t offset = 0;
  /// In a solid frame, its share of that.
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
  /// In format 1 the chunks are followed by their SHA-256 digests, and this is the checksum of those.
  std::optional<uint32_t> digests_checksum;
  /// Both are 0 unless the container is one solid frame.
  uint32_t frame_size = 0;
  uint32_t frame_level = 0;

  bool is_solid() const { return frame_size != 0; }
  /// Only such a chunk can use a dictionary.
  bool has_compressed_chunk() const { return std::ranges::contains(chunks, Codec::zstd, &ChunkPlace::codec); }
  uint32_t data_size() const {
    return is_solid() || chunks.empty() ? frame_size : chunks.back().offset + chunks.back().stored;
  }
  /// Of a solid frame.
  uint32_t decoded_size() const { return chunks.empty() ? 0 : chunks.back().offset + chunks.back().length; }
  size_t present() const;
  /// What a chunk takes beside its stored bytes.
  size_t digest_size() const { return digests_checksum ? sizeof(Sha256) : 0; }
  uint64_t container_size() const { return data_size() + (digests_checksum ? present() * digest_size() : 0); }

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
  /// In the aggregate: where the bytes start that must be read for a chunk, and how many they are.
  uint64_t offset_of(const ChunkPlace& place) const { return offset + (is_solid() ? 0 : place.offset); }
  uint32_t stored_size_of(const ChunkPlace& place) const { return is_solid() ? frame_size : place.stored; }
};

/// Decodes the chunks of a container whose bytes are at hand, or as many of those as could be read.
class ContainerDecoder {
 public:
  ContainerDecoder(const SliceTable& table, std::string_view bytes, const Dictionary* dictionary);
  /// Nothing unless it is what was stored. Valid until the next call.
  std::optional<std::string_view> decode(const ChunkPlace& place);
  bool has_right_digests() const;

 private:
  const SliceTable& table_;
  std::string_view bytes_;
  const Dictionary* dictionary_;
  Buffer plain_;
};

/// Decodes a chunk that is not in a solid frame into `into`, and returns whether it is what was stored.
bool decode_chunk(const ChunkPlace& place, std::string_view stored, const Dictionary* dictionary, char* into);

/// The chunk within what has been decoded of its frame; nothing unless it is what was stored.
std::optional<std::string_view> chunk_in_frame(const ChunkPlace& place, std::string_view decoded);

}  // namespace sf
