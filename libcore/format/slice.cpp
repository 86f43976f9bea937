#include "format/slice.hpp"

#include <algorithm>

namespace sf {

size_t SliceTable::present() const {
  return std::count_if(chunks.begin(), chunks.end(),
                       [](const ChunkPlace& place) { return place.length != 0; });
}

// Column by column, which compresses better than chunk by chunk.
std::string SliceTable::encode() const {
  std::string plain;
  Encoder out{plain};
  out(chunks.size(), fingerprints_checksum);
  for (const ChunkPlace& place : chunks) out(place.codec);
  for (const ChunkPlace& place : chunks) out(place.length);
  for (const ChunkPlace& place : chunks) out(place.length - place.stored);
  for (const ChunkPlace& place : chunks) out.raw(bytes_of(place.checksum));
  return compress_block(plain);
}

SliceTable SliceTable::decode(std::string_view encoded) {
  const std::string plain = decompress_block(encoded, 32 * max_container_chunks);
  Decoder in{plain};
  SliceTable table;
  const auto count = in.next<uint32_t>();
  if (count > max_container_chunks) Decoder::malformed();
  table.chunks.resize(count);
  in(table.fingerprints_checksum);
  for (ChunkPlace& place : table.chunks) in(place.codec);
  for (ChunkPlace& place : table.chunks) in(place.length);
  uint32_t offset = 0;
  for (ChunkPlace& place : table.chunks) {
    const auto saved = in.next<uint32_t>();
    place.offset = offset;
    place.stored = place.length - saved;
    offset += place.stored;
    if (place.length > max_chunk_size || saved > place.length || place.codec > Codec::zstd ||
        offset > container_data_limit + max_chunk_size) {
      Decoder::malformed();
    }
  }
  for (ChunkPlace& place : table.chunks) place.checksum = load<uint32_t>(in.raw(sizeof(uint32_t)));
  return table;
}

Slice::Slice(const SliceRow& row)
    : SliceTable{decode(row.table)},
      first{row.first},
      aggregate{row.aggregate},
      offset{row.offset},
      dictionary{row.dictionary} {
  if (chunks.size() != row.count || offset > INT64_MAX / 2) Decoder::malformed();
}

bool decode_chunk(const ChunkPlace& place, std::string_view stored, const Dictionary* dictionary,
                  char* into) {
  return decompress_chunk(place.codec, stored, dictionary, into, place.length) &&
         checksum_of({into, place.length}) == place.checksum;
}

}  // namespace sf
