#pragma once

#include "bundle/scratch_map.hpp"
#include "content/chunk_reader.hpp"

namespace sf {

/// Finds what has become of a chunk that an old record names. A dedup or a healing replaces chunks in the
/// bundle's rows, and the log's records keep the old ones.
class Redirects {
 public:
  /// It will be asked only about versions after transaction `start`.
  Redirects(ChunkReader& chunks, TxnId start) : chunks_{chunks}, read_through_{start} {}

  /// A chunk that the store holds and that has the bytes of `dropped`; 0 if there is none.
  ChunkId replacement_of(ChunkId dropped);

 private:
  void catch_up();
  std::vector<ChunkId> targets_of(ChunkId chunk);

  ChunkReader& chunks_;
  TxnId read_through_;
  ScratchMap targets_;
};

}  // namespace sf
