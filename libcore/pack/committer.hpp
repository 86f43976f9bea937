#pragma once

#include "bundle/scratch_map.hpp"
#include "commit/tree_editor.hpp"
#include "pack/pack.hpp"
#include "pack/removed_sources.hpp"
#include "pack/source_remover.hpp"

namespace sf {

/// Commits the changes of a pack, in the background and in order. What a path holds is decided here,
/// because another writer may have changed it since the source was compared. A dry run comes through here
/// too, with a writer that only rehearses.
class Committer {
 public:
  /// `base` is the version that the sources were compared with.
  Committer(Writer& writer, TxnId base, const PackRequest& request, RemovedSources& removed,
            Observer& observer)
      : writer_{writer},
        base_{base},
        request_{request},
        observer_{observer},
        numbering_{writer},
        remover_{request.min_age_seconds},
        removed_{removed} {}

  /// Waits for the batch before this one.
  void start(NewData data, SpillBuffer changes);
  /// What the last commit does once all else is known to have worked or failed.
  struct Last {
    /// Paths that are gone from the source, deepest first.
    const SpillBuffer& vanished;
    /// For a tag: the paths that were found unchanged.
    const SpillBuffer& unchanged;
    /// Whether the run has had a failure outside its commits.
    bool has_failed = false;
  };
  PackReport finish(const NewData& data, const SpillBuffer& changes, const Last& last);

 private:
  /// What one attempt at a commit found. It counts only if the attempt wins.
  struct Outcome {
    PackReport counts;
    std::vector<std::pair<std::string, std::string>> failures;
    SpillBuffer stored_sources;
    /// For a dry run: each change, as its action and its path.
    SpillBuffer actions;
    SpillBuffer paths;
    std::vector<std::string> early_links;
    std::optional<Entry> root;
  };

  void commit(const NewData& data, const SpillBuffer& changes, const Last* last);
  void end_run(TreeEditor& tree, const Last& last, Outcome& outcome);
  void check_still_as_packed(TreeEditor& tree, const Last& last, Outcome& outcome);
  enum class Action : uint8_t { add, update, remove };
  void count(Outcome& outcome, Action action, std::string_view path) const;
  bool is_overtaken(TreeEditor& tree, const Entry& current, const PendingChange& change) const;
  void apply(TreeEditor& tree, std::string_view encoded, bool links_may_wait, Outcome& outcome);
  bool apply_entry(TreeEditor& tree, PendingChange& change, Outcome& outcome);
  bool apply_link(TreeEditor& tree, PendingChange& change, Outcome& outcome);
  void keep_volume_stamp(const std::optional<Entry>& current, Entry& entry) const;
  /// Moves the entry to a numbered name if its own has other content, and returns what its name has then.
  std::optional<Entry> find_place(TreeEditor& tree, Entry& entry,
                                  const std::function<bool(const Entry&)>& is_same);
  void clear_for_mirror(TreeEditor& tree, const Entry& current, Outcome& outcome) const;
  bool may_replace(TreeEditor& tree, const Entry& current, bool same_content);
  bool is_from_this_run(TreeEditor& tree, const Entry& entry) const;
  void conclude(Outcome& outcome);

  Writer& writer_;
  TxnId base_;
  const PackRequest& request_;
  Observer& observer_;
  ChunkNumbering numbering_;
  SourceRemover remover_;
  RemovedSources& removed_;
  PackReport report_;
  PendingChange change_;
  /// Hard links whose target had not come yet.
  SpillBuffer early_links_;
  /// For each of those, whether a later member has taken its name.
  std::unordered_map<std::string, bool> is_superseded_;
  /// The names that files were given in place of their own, for their hard links.
  ScratchMap numbered_;
  /// For a tag: the paths of the commits so far.
  SpillBuffer committed_paths_;
  std::future<void> running_;
};

}  // namespace sf
