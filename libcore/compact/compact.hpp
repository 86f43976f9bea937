#pragma once

#include "content/aggregate_writer.hpp"

namespace sf {

struct RecompressOptions {
  int level = 9;
  /// Spares what has arrived since.
  int64_t older_seconds = 0;
};

struct CompactRequest {
  double threshold = 0.25;
  /// Becomes the store's retention window.
  std::optional<int64_t> keep_seconds;
  /// Ignores the window, for this run only.
  bool expire_now = false;
  double max_seconds = wait_forever;
  uint64_t aggregate_size = default_aggregate_size;
  /// How long an aggregate that no transaction names is left to its writer. By default that is a day
  /// on an object store, and no time where the lock shows that the writer is dead.
  std::optional<int64_t> grace_seconds;
  /// A directory on another disk, for an aggregate that a full disk has no room for beside the one it
  /// replaces.
  std::string spare_directory;
  /// Replaces the whole log by a snapshot.
  bool snapshot = false;
  /// If more versions than this expire, and the bundle is to be repacked, that happens in a copy.
  uint64_t most_expired_under_lock = 50'000;
  std::optional<RecompressOptions> recompress;
  /// Takes a store in format 1 to the newest, as recompression does too.
  bool upgrade = false;
  /// Expires nothing, and only finishes a purge.
  bool keeps_history = false;
  bool dry_run = false;
  unsigned threads = 0;
};

struct RecompressReport {
  uint64_t chunks = 0;
  /// What those took, and take now.
  uint64_t bytes_before = 0;
  uint64_t bytes_after = 0;
  /// Tried, and left as they are.
  uint64_t chunks_left = 0;
};

struct CompactReport {
  uint64_t aggregates_deleted = 0;  ///< wholly dead, or never committed
  uint64_t aggregates_rewritten = 0;
  uint64_t aggregates_written = 0;
  uint64_t bytes_freed = 0;
  uint64_t bytes_copied = 0;
  uint64_t versions_expired = 0;
  uint64_t log_files_folded = 0;
  uint64_t bundle_bytes_freed = 0;
  /// What is left, and why.
  uint64_t held_by_tags = 0;
  uint64_t held_by_window = 0;
  uint64_t below_threshold = 0;
  /// A running writer needs them.
  uint64_t aggregates_in_use = 0;
  int64_t keep_seconds = 0;
  bool out_of_time = false;
  RecompressReport recompressed;
};

CompactReport compact(Store& store, const CompactRequest& request, Observer& observer);

}  // namespace sf
