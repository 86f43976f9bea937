#include "content/chunk_location.hpp"

namespace sf {

ChunkLocation ChunkLocation::of(const Slice& slice, ChunkId chunk) {
  const ChunkPlace& place = slice.place(chunk);
  return {slice.aggregate,
          slice.offset_of(place),
          slice.stored_size_of(place),
          place.length,
          place.codec,
          place.codec == Codec::raw ? DictionaryId{} : slice.dictionary,
          slice.is_solid() ? place.offset : 0};
}

void ChunkLocation::write(JsonWriter& json) const {
  json.number("aggregate", aggregate)
      .number("offset", offset)
      .number("length", stored)
      .word("codec", codec_name());
  if (dictionary) json.number("dictionary", dictionary);
  if (codec == Codec::solid) json.number("frame_offset", frame_offset);
}

}  // namespace sf
