#pragma once

#include <set>

#include "pack/chunk_placer.hpp"
#include "spool/spool_directory.hpp"

namespace sf {

struct MergeRequest {
  ContentOptions content;
  /// Files that are open for writing. Their content stays in the spool.
  std::set<NodeId> held;
  /// How many node ids to set aside for the mount.
  uint64_t ids_wanted = 0;
};

/// Commits the spool's pending changes as one transaction. What is held, or fails and is reported, stays
/// pending. Returns the first of the ids that it set aside.
NodeId merge_spool(Writer& writer, SpoolDirectory& spool, const MergeRequest& request, Observer& observer);

/// Merges what a mount left behind, if anything.
void merge_abandoned_spool(Store& store, const ContentOptions& content, Observer& observer);

}  // namespace sf
