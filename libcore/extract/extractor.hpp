#pragma once

#include "base/id_set.hpp"
#include "bundle/scratch_map.hpp"
#include "extract/case_clashes.hpp"
#include "extract/plan.hpp"
#include "extract/restorer.hpp"
#include "io/directory.hpp"
#include "io/sorter.hpp"
#include "read/read_ahead.hpp"
#include "store/own_files.hpp"
#include "tree/version.hpp"

namespace sf {

/// Writes entries beneath a directory, in parallel, and never outside it. It replaces what is in their way,
/// except for a directory that is not empty. A file that cannot be read leaves the old one.
class Extractor {
 public:
  /// Makes the plan's directory if it is missing.
  Extractor(const Reader& reader, WorkerPool& pool, ExtractPlan& plan, Observer& observer);
  ~Extractor();

  void add(Entry entry);
  /// Also makes the directories above the entry that are missing, the root included, as `version` has them.
  /// It leaves out what would overwrite the store.
  void add(Entry entry, const Version& version);
  void finish();

 private:
  struct LargeFile;

  /// Only one that was asked for, and that has attributes of its own, changes a directory that is there.
  enum class Role : uint8_t { described, implied, parent };

  std::string_view destination_of(std::string_view path) const { return plan_.destination_of(path); }
  /// Only a file's content is found by its path in the store.
  Entry at_destination(Entry directory) const;
  /// Throws PathError if writing to the path, whose directory must be there, would harm the store.
  void refuse_if_own(std::string_view path);
  void add_parents(std::string_view path, const Version& version);
  void make_directory(const Entry& entry, Role role);
  void give_attributes(const Entry& directory, Role role);
  void set_metadata(const Entry& directory);
  void note_foreign_xattrs(const Entry& entry);
  void write_in_parallel(std::span<Part> parts);
  void write_in_order(Part& part);
  /// Makes the file at the first call for any of its parts. Null if it has failed, or if `most_open` are
  /// open.
  std::shared_ptr<LargeFile> large_file_of(const Part& part, ConfinedTree& tree, size_t most_open = SIZE_MAX);
  void write_piece(const Part& part);
  void link(const Entry& entry);

  Observer& observer_;
  ExtractPlan& plan_;
  bool is_root_new_;
  File root_;
  std::shared_ptr<const KnownDirectory> known_root_;
  /// Held by all extractions to this root, so that none takes another's unfinished files for leftovers.
  File root_lock_;
  bool is_alone_ = false;
  std::optional<OwnFiles> own_files_;
  std::optional<OwnFiles> origins_;
  CaseClashes clashes_{root_};
  ConfinedTree tree_;
  std::optional<std::string> last_parent_;
  /// For each directory that has been met, whether it was there before.
  ScratchMap known_directories_;
  /// The last directory that refuse_if_own looked at; null if it is new, and so has nothing of the store.
  std::pair<std::string, std::shared_ptr<const KnownDirectory>> judged_;
  bool has_noted_xattrs_ = false;
  Sorter directories_{16 * MiB, Sorter::Order::descending};
  ScratchMap first_names_;
  IdSet<NodeId> failed_;
  std::mutex large_mutex_;
  /// By the serial of their parts.
  std::map<uint64_t, std::shared_ptr<LargeFile>> large_files_;
  /// The last file that has failed. Its later parts may still be on their way.
  uint64_t failed_serial_ = 0;
  ReadAhead ahead_;
};

}  // namespace sf
