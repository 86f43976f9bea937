#include "format/slice.hpp"

#include "input.hpp"

// The input is the table before compression, which the fuzzer could not get past.
void sf::fuzz::take(std::string_view input) {
  const SliceTable table = SliceTable::decode(compress_block(input));
  require(SliceTable::decode(table.encode()).container_size() == table.container_size());
  if (table.is_solid()) return require(table.decoded_size() <= max_frame_size);
  for (const ChunkPlace& place : table.chunks)
    require(place.offset + place.stored <= table.data_size() && place.stored <= place.length);
}
