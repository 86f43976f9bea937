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
  /// The changes were left by a mount that has ended, so what other writers have stored since is newer.
  bool is_abandoned = false;
};

struct MergeResult {
  NodeId first_free_id;
  /// If the disk had no room for the content of some files: what it said, and how many stay pending.
  std::string lack_of_room;
  size_t files_left = 0;
};

/// Commits the spool's pending changes as one transaction. What is held, has no room, or fails and is
/// reported, stays pending. If it throws, the spool may be in doubt.
MergeResult merge_spool(Writer& writer, SpoolDirectory& spool, const MergeRequest& request,
                        Observer& observer);

/// Merges in as many steps as the room needs, each of which empties the spool further. Throws if some is
/// left.
void merge_all(Store& store, SpoolDirectory& spool, const MergeRequest& request, Observer& observer);

/// Merges what a mount left behind, if anything.
void merge_abandoned_spools(Store& store, const ContentOptions& content, Observer& observer);

}  // namespace sf
