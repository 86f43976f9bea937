#pragma once

#include "content/chunk_reader.hpp"

namespace sf {

/// Two stored chunks of one length.
struct ChunkPair {
  ChunkId one;
  ChunkId other;
  uint32_t length = 0;
  bool are_equal = false;
  std::exception_ptr error_of_one;
  std::exception_ptr error_of_other;
};

/// Reads both chunks of each pair, and compares their bytes. It needs memory for all of them.
void compare_chunks(ChunkReader& chunks, std::span<ChunkPair> pairs);
/// False also if either cannot be read.
bool have_same_bytes(ChunkReader& chunks, ChunkId one, ChunkId other, uint32_t length);

}  // namespace sf
