#include "content/chunk_location.hpp"

namespace sf {

ChunkLocation ChunkLocation::of(const Slice& slice, ChunkId chunk) {
  const ChunkPlace& place = slice.place(chunk);
  return {slice.aggregate, slice.offset + place.offset,
          place.stored,    place.length,
          place.codec,     place.codec == Codec::raw ? DictionaryId{} : slice.dictionary};
}

void ChunkLocation::write(JsonWriter& json) const {
  json.number("aggregate", aggregate)
      .number("offset", offset)
      .number("length", stored)
      .word("codec", codec_name());
  if (dictionary) json.number("dictionary", dictionary);
}

}  // namespace sf
