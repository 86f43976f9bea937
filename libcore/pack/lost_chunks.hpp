#pragma once

#include "base/id_set.hpp"
#include "store/store.hpp"

namespace sf {

/// The chunks that must not be relied on: those in quarantine, and those whose aggregate is gone or cut
/// short.
class LostChunks {
 public:
  explicit LostChunks(Store& store);

  /// Finds the aggregates that are lost. It takes a listing, so it waits for a caller that would not read
  /// them.
  void look_at_aggregates();
  bool empty() const { return chunks_.empty(); }
  bool contains(ChunkId chunk) const { return chunks_.contains(chunk); }

 private:
  Store& store_;
  bool has_looked_ = false;
  IdSet<ChunkId> chunks_;
};

}  // namespace sf
