#pragma once

#include "bundle/scratch_map.hpp"
#include "commit/tree_editor.hpp"
#include "pack/pack.hpp"
#include "pack/source_remover.hpp"

namespace sf {

/// Commits the changes of a pack, in the background and in order. What a path holds is decided here,
/// because another writer may have changed it since the source was compared.
class Committer {
 public:
  Committer(Writer& writer, const PackRequest& request, Observer& observer)
      : writer_{writer},
        request_{request},
        observer_{observer},
        numbering_{writer},
        remover_{request.min_age_seconds} {}

  /// Waits for the batch before this one.
  void start(NewData data, SpillBuffer changes);
  /// Commits the last batch, with whatever `last` adds once all else is known to have worked or failed.
  using Last = std::function<void(TreeEditor&, PackReport&)>;
  PackReport finish(const NewData& data, const SpillBuffer& changes, const Last& last);

 private:
  /// What one attempt at a commit found. It counts only if the attempt wins.
  struct Outcome {
    PackReport counts;
    std::vector<std::pair<std::string, std::string>> failures;
    SpillBuffer stored_sources;
    std::vector<std::string> early_links;
    std::optional<Entry> root;
  };

  void commit(const NewData& data, const SpillBuffer& changes, const Last& last);
  void apply(TreeEditor& tree, std::string_view encoded, bool links_may_wait, Outcome& outcome);
  bool apply_entry(TreeEditor& tree, PendingChange& change, PackReport& counts);
  bool apply_link(TreeEditor& tree, PendingChange& change, PackReport& counts);
  void keep_volume_stamp(const std::optional<Entry>& current, Entry& entry) const;
  /// Moves the entry to a numbered name if its own has other content, and returns what its name has then.
  std::optional<Entry> find_place(TreeEditor& tree, Entry& entry,
                                  const std::function<bool(const Entry&)>& is_same);
  void clear_for_mirror(TreeEditor& tree, const Entry& current) const;
  bool may_replace(TreeEditor& tree, const Entry& current, bool same_content);
  bool is_from_this_run(TreeEditor& tree, const Entry& entry) const;
  void conclude(Outcome& outcome);

  Writer& writer_;
  const PackRequest& request_;
  Observer& observer_;
  ChunkNumbering numbering_;
  SourceRemover remover_;
  PackReport report_;
  PendingChange change_;
  /// Hard links whose target had not come yet.
  SpillBuffer early_links_;
  /// For each of those, whether a later member has taken its name.
  std::unordered_map<std::string, bool> is_superseded_;
  /// The names that files were given in place of their own, for their hard links.
  ScratchMap numbered_;
  std::future<void> running_;
};

}  // namespace sf
