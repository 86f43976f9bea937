#include "content/comparison.hpp"

namespace sf {

void compare_chunks(ChunkReader& chunks, std::span<ChunkPair> pairs) {
  size_t total = 0;
  for (const ChunkPair& pair : pairs) total += 2 * size_t{pair.length};
  Buffer bytes;
  bytes.reserve(total);
  std::vector<ChunkRead> reads;
  for (const ChunkPair& pair : pairs) {
    for (const ChunkId chunk : {pair.one, pair.other})
      reads.push_back({chunk, pair.length, bytes.extend(pair.length)});
  }
  chunks.read(reads);
  for (size_t at = 0; at < pairs.size(); ++at) {
    const ChunkRead& one = reads[2 * at];
    const ChunkRead& other = reads[2 * at + 1];
    pairs[at].error_of_one = one.error;
    pairs[at].error_of_other = other.error;
    pairs[at].are_equal = !one.error && !other.error && std::memcmp(one.into, other.into, one.length) == 0;
  }
}

bool have_same_bytes(ChunkReader& chunks, ChunkId one, ChunkId other, uint32_t length) {
  ChunkPair pair{one, other, length, one == other};
  if (!pair.are_equal) compare_chunks(chunks, {&pair, 1});
  return pair.are_equal;
}

}  // namespace sf
