#pragma once

#include "base/ids.hpp"

namespace sf {

struct DedupOptions {
  uint64_t memory = 256 * MiB;
  uint32_t sample = 0;     ///< one hook in this many; 0 follows `memory`
  uint32_t champions = 0;  ///< the most containers loaded for a batch; 0 for all with `min_hits`
  uint32_t min_hits = 1;

  uint64_t index_memory() const { return memory / 8 * 5; }
  uint64_t cache_memory() const { return memory / 4; }
};

struct IndexReport {
  uint64_t sample = 1;
  uint64_t memory = 0;
  uint64_t containers_loaded = 0;
};

}  // namespace sf
