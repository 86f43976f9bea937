#pragma once

#include "content/liveness.hpp"
#include "tree/version.hpp"

namespace sf {

/// Figures about one version, and about the store that has it.
struct StoreTotals {
  int64_t format = 0;
  uint64_t files = 0;
  uint64_t directories = 0;
  uint64_t other_entries = 0;
  uint64_t bytes = 0;
  uint64_t bundle_bytes = 0;
  Retention retention;
  /// What writable mounts have written and not merged.
  uint64_t pending_files = 0;
  uint64_t pending_bytes = 0;
  bool has_pending_purge = false;
};
StoreTotals count_totals(const Version& version);

/// By the store's own retention window, as of now.
std::vector<AggregateUsage> list_aggregate_usage(Store& store);

}  // namespace sf
