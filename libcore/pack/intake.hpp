#pragma once

#include <set>

#include "bundle/scratch_map.hpp"
#include "io/sorter.hpp"
#include "pack/committer.hpp"
#include "pack/pipeline.hpp"
#include "tree/cursor.hpp"
#include "tree/version.hpp"

namespace sf {

/// What files and archive members have in common on their way into a store: the version that they are
/// compared with, the names that are taken, and the batches in which they are committed.
class Intake {
 public:
  Intake(Writer& writer, const PackRequest& request, RemovedSources& removed, Observer& observer);

  const PackRequest& request() const { return request_; }
  const Version& base() const { return base_; }
  WorkerPool& pool() { return pool_; }
  Observer& observer() { return observer_; }

  /// What the path held when the run began. Valid until the next call.
  const Entry* previous(const std::string& path);
  /// Whether a file must be read again to heal it.
  bool is_damaged(const Entry& file);
  /// Records that `path` comes from `source`. Throws PathError if it came from another. Directories merge.
  void claim(const std::string& path, std::string_view source);

  /// Sources can only collide if they are named from different places, and only then are claims kept.
  void expect_collisions() { claims_.emplace(); }
  /// Fails if another source of this run has kept the node of `stored`.
  bool try_keep_node(const Entry& stored) {
    return !stored.attributes.linked || kept_nodes_.insert(stored.id);
  }

  using Produce = std::function<void(PackItem&, ContentSink&)>;
  void add(PackItem&& item, const Entry* previous, const Produce& produce = {});
  void unchanged(const Entry& entry);
  /// For a source that is not even compared with what the store has under its name.
  void keep_existing(const Entry& stored, const Entry& source);
  void failed(std::string_view path, const std::exception_ptr& error);
  bool was_removed_earlier(const std::string& source) { return removed_.was_removed_earlier(source); }
  /// No commit is made while this is on.
  void hold_commits(bool hold) { holding_ = hold; }
  /// The path is to be deleted at the end.
  void vanished(std::string_view path) { vanished_.add(path); }
  /// The path is gone from the source and stays, so the directories above it do.
  void spared(std::string_view path);
  /// The source at this path was not read, so nothing at or beneath it is deleted.
  void protect_from_delete(const std::string& path);
  /// The same, and what is at this path now is not packed either.
  void out_of_reach(const std::string& path) {
    protect_from_delete(path);
    out_of_reach_.insert(path);
  }
  bool is_out_of_reach(const std::string& path) const { return out_of_reach_.contains(path); }
  PackReport finish();

 private:
  bool may_delete(const std::string& path);
  void prefer_damaged_version(PackItem& item);
  void receive(PackItem& item);

  const PackRequest& request_;
  RemovedSources& removed_;
  Observer& observer_;
  Version base_;

  EntryCursor stored_{base_, {}, Detail::all};
  std::optional<ScratchMap> claims_;
  ScratchMap spared_directories_;
  std::optional<ScratchMap> protected_;
  std::set<std::string> out_of_reach_;
  IdSet<NodeId> kept_nodes_;
  Sorter vanished_{16 * MiB, Sorter::Order::descending};
  PackReport report_;
  SpillBuffer unchanged_;
  SpillBuffer changes_;
  uint64_t change_count_ = 0;
  std::string encoded_;
  bool holding_ = false;
  WorkerPool pool_;
  std::unique_ptr<Pipeline> pipeline_;
  Committer committer_;
};

}  // namespace sf
