#pragma once

#include "compact/compact.hpp"
#include "content/liveness.hpp"

namespace sf {

using AggregateGroup = std::vector<AggregateUsage>;

struct CompactionPlan {
  TxnId head;
  TxnId cutoff;
  /// The last transaction that has ended a version that is to be forgotten.
  TxnId last_death;
  Liveness liveness;
  std::vector<AggregateUsage> dead;
  /// The live chunks of each group fit one new aggregate.
  std::vector<AggregateGroup> groups;
  /// Set if a purge has not been erased yet. Then the groups have every dead chunk and every use of a
  /// dictionary.
  TxnId purge;
  /// What is held or stays, and no work yet.
  CompactReport report;
};

/// Throws DamageError if the bundle cannot be trusted to tell what is live.
CompactionPlan plan_compaction(Bundle& bundle, const CompactRequest& request);

}  // namespace sf
