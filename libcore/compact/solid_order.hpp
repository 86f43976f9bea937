#pragma once

#include "content/chunk_reader.hpp"
#include "content/liveness.hpp"
#include "io/sorter.hpp"

namespace sf {

/// The chunks that are worth a try at recompression, with like ones side by side: by their files' extension
/// and then by path, except that files whose paths end alike, such as the versions of one, follow the first
/// of them.
class SolidOrder {
 public:
  struct Candidate {
    ChunkId chunk;
    uint32_t length = 0;
    uint32_t stored = 0;
    uint32_t checksum = 0;
    Codec codec = Codec::raw;

    /// Such chunks get frames of their own, so that text does not take photos along into one.
    bool seems_incompressible() const { return codec == Codec::raw && length >= 4 * KiB; }
  };
  struct Scope {
    ChunkId first;
    ChunkId end;
    /// Only for files that have arrived by then.
    TxnId cutoff;
    /// Solid frames of this level and above stay.
    uint32_t level = 0;
  };

  SolidOrder(ChunkReader& chunks, const Liveness& liveness, const Scope& scope);
  std::optional<Candidate> next();
  /// The first chunk that was left out only for being too young, or the end of the scope.
  ChunkId first_spared() const { return first_spared_; }

 private:
  Sorter collect(ChunkReader& chunks, const Liveness& liveness, const Scope& scope);

  ChunkId first_spared_;
  /// Chunks shared by files whose paths end differently. They lie together, or each copy would cost a reader
  /// a frame.
  IdSet<ChunkId> scattered_;
  std::unordered_map<std::string, uint64_t> bytes_by_kind_;
  Sorter sorted_{48 * MiB};
};

}  // namespace sf
