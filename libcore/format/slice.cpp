#include "format/slice.hpp"

#include <algorithm>

namespace sf {
namespace {

void read_places(Decoder& in, SliceTable& table) {
  for (ChunkPlace& place : table.chunks) in(place.codec);
  for (ChunkPlace& place : table.chunks) in(place.length);
  uint32_t offset = 0;
  for (ChunkPlace& place : table.chunks) {
    const auto saved = in.next<uint32_t>();
    place.offset = offset;
    place.stored = place.length - saved;
    offset += place.stored;
    if (place.length > max_chunk_size || saved > place.length || place.codec > Codec::zstd ||
        offset > container_data_limit + max_chunk_size)
      Decoder::malformed();
  }
}

void read_solid_places(Decoder& in, SliceTable& table) {
  uint64_t total = 0;
  for (ChunkPlace& place : table.chunks) {
    in(place.length);
    place.codec = Codec::solid;
    place.offset = static_cast<uint32_t>(total);
    total += place.length;
    if (place.length > max_chunk_size || total > max_frame_size) Decoder::malformed();
  }
  if (total == 0 || table.frame_size > 2 * max_frame_size || table.frame_level > highest_level)
    Decoder::malformed();
  // The shares add up to the whole, so that nothing seems dead that is not.
  const auto share_of = [&](uint64_t bytes) {
    return static_cast<uint32_t>(bytes * table.frame_size / total);
  };
  for (ChunkPlace& place : table.chunks)
    place.stored = share_of(place.offset + place.length) - share_of(place.offset);
}

}  // namespace

size_t SliceTable::present() const {
  return std::count_if(chunks.begin(), chunks.end(),
                       [](const ChunkPlace& place) { return place.length != 0; });
}

// Column by column, which compresses better than chunk by chunk.
std::string SliceTable::encode() const {
  std::string plain;
  Encoder out{plain};
  // No table of format 1 is empty, so a 0 starts the other kind.
  digests_checksum ? out(chunks.size(), *digests_checksum) : out(0U, chunks.size(), frame_size, frame_level);
  const std::span<const ChunkPlace> apart = is_solid() ? std::span<const ChunkPlace>{} : chunks;
  for (const ChunkPlace& place : apart) out(place.codec);
  for (const ChunkPlace& place : chunks) out(place.length);
  for (const ChunkPlace& place : apart) out(place.length - place.stored);
  for (const ChunkPlace& place : chunks) out.raw(bytes_of(place.checksum));
  return compress_block(plain);
}

SliceTable SliceTable::decode(std::string_view encoded) {
  const std::string plain = decompress_block(encoded, 32 * max_container_chunks);
  Decoder in{plain};
  SliceTable table;
  auto count = in.next<uint32_t>();
  count != 0 ? in(table.digests_checksum.emplace()) : in(count, table.frame_size, table.frame_level);
  if (count == 0 || count > max_container_chunks) Decoder::malformed();
  table.chunks.resize(count);
  table.is_solid() ? read_solid_places(in, table) : read_places(in, table);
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

ContainerDecoder::ContainerDecoder(const SliceTable& table, std::string_view bytes,
                                   const Dictionary* dictionary)
    : table_{table}, bytes_{bytes}, dictionary_{dictionary} {
  if (!table.is_solid()) return;
  plain_.resize(table.decoded_size());
  plain_.resize(FrameDecoder{bytes, plain_.data(), plain_.size()}.decode_until(plain_.size()));
}

std::optional<std::string_view> ContainerDecoder::decode(const ChunkPlace& place) {
  if (table_.is_solid()) return chunk_in_frame(place, plain_.view());
  plain_.resize(place.length);
  if (place.offset + place.stored > bytes_.size() ||
      !decode_chunk(place, bytes_.substr(place.offset, place.stored), dictionary_, plain_.data()))
    return std::nullopt;
  return plain_.view();
}

bool ContainerDecoder::has_right_digests() const {
  return !table_.digests_checksum ||
         checksum_of(bytes_.substr(std::min<size_t>(table_.data_size(), bytes_.size()))) ==
             table_.digests_checksum;
}

std::optional<std::string_view> chunk_in_frame(const ChunkPlace& place, std::string_view decoded) {
  const std::string_view bytes = decoded.substr(std::min<size_t>(place.offset, decoded.size()), place.length);
  return bytes.size() == place.length && checksum_of(bytes) == place.checksum ? std::optional{bytes}
                                                                              : std::nullopt;
}

bool decode_chunk(const ChunkPlace& place, std::string_view stored, const Dictionary* dictionary,
                  char* into) {
  return decompress_chunk(place.codec, stored, dictionary, into, place.length) &&
         checksum_of({into, place.length}) == place.checksum;
}

}  // namespace sf
