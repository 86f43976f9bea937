#pragma once

#include "dedup/matcher.hpp"
#include "tree/version.hpp"

namespace sf {

struct DedupRequest {
  DedupOptions options;
  bool exact = false;
  bool dry_run = false;
  unsigned threads = 0;
};

struct DedupReport {
  uint64_t chunks = 0;
  uint64_t duplicate_chunks = 0;
  uint64_t duplicate_bytes = 0;
  uint64_t duplicate_stored_bytes = 0;  ///< what a compaction can then free
  IndexReport index;
  TxnId txn;
};

/// Points the chunks that are stored more than once at one copy, in every retained version.
DedupReport deduplicate(Store& store, const DedupRequest& request, Observer& observer);

}  // namespace sf
