#pragma once

#include "bundle/mirror_ledger.hpp"
#include "bundle/scratch_map.hpp"
#include "io/directory.hpp"
#include "io/sorter.hpp"

namespace sf {

/// A mirror's directory, with the ledger that says what in it is the mirror's own.
/// Everything comes and goes by a rename from or to the stage, a folder that exists while a run lasts.
class MirrorTarget {
 public:
  MirrorTarget(const std::string& directory, const std::string& state, const Access& state_access,
               const StoreId& store);

  /// Whether the directory has nothing at all, though the ledger has.
  bool is_deserted();
  MirrorLedger& ledger() { return ledger_; }
  const std::string& stage() const { return stage_; }
  std::string stage_on_disk() const;
  /// Where a node waits between its old name and its new one.
  std::string parking_place(NodeId id) const { return concat(stage_, "/old-", id); }

  struct Found {
    std::optional<struct stat> status;
    /// Set only if what is on disk is what the mirror put there.
    std::optional<Placed> own;
    /// It is the file that `own` was meant to replace.
    bool is_outdated = false;

    /// Only of what is the mirror's own.
    const DiskMark& mark() const { return is_outdated ? own->replaced : own->mark; }
  };
  /// A file that has the time of `wanted` counts as unedited, since changing one name of it changes all.
  Found look_at(const std::string& path, const Entry* wanted = nullptr);
  std::optional<struct stat> status_of(const std::string& path);
  static DiskMark mark_of(const struct stat& status, std::optional<ContentChecksums> checksums);
  /// Records a file again after a call of the mirror's own has changed its ctime, which spares reading it
  /// later.
  void put_with_new_ctime(const std::string& path, Placed placed);
  ContentChecksums checksums_of(const std::string& path);
  /// The same, if the file is the mark's and has not changed since the ledger was last written.
  std::optional<ContentChecksums> checksums_if_untouched(const std::string& path, const DiskMark& mark);

  /// The directory that holds `path`, made writable. Its own metadata is put right by finish().
  const File& open_parent(const std::string& path);
  /// One of the two paths of these is in the stage.
  void rename(const std::string& from, const std::string& to, bool replace);
  void link(const std::string& from, const std::string& to);
  /// Returns false for a directory that still holds something.
  bool remove(const std::string& path, bool is_directory);
  /// The directory's metadata is to be set at the end.
  void touch_directory(std::string_view path);

  /// Makes what was written durable, and then the ledger.
  void commit();
  /// Empties the stage, and gives directories the metadata of the ledger. `fail` is told what it cannot do.
  void finish(const std::function<void(const std::string&)>& fail);

 private:
  bool is_unedited(const std::string& path, const struct stat& status, const DiskMark& mark);
  bool was_edited_in_stage(const std::string& path, const struct stat& status);
  void clear_stage(const std::function<void(const std::string&)>& fail);
  void put_back(const std::string& parked);
  const File& directory(std::string_view path) {
    return (path == stage_ ? stage_tree_ : tree_).directory(path);
  }

  File root_;
  bool has_lasting_inodes_ = VolumeTraits::of(root_).has_own_metadata;
  Timestamp ledger_written_;
  MirrorLedger ledger_;
  std::string stage_;
  ConfinedTree tree_;
  ConfinedTree stage_tree_;
  bool has_stage_ = false;
  Sorter touched_;
  std::string last_touched_;
  std::string last_opened_;
  /// Files with several names that have been read, so that they are read once.
  ScratchMap unedited_;
  std::string absent_directory_;
};

}  // namespace sf
