#pragma once

#include <set>

#include "io/file.hpp"
#include "mount/change_times.hpp"
#include "read/part_reader.hpp"
#include "store/snapshot.hpp"

namespace sf {

/// What the kernel knows a node by. Its low bits are the node's id. The rest changes when another writer
/// changes the node, so that a file that is open goes on being the version that was opened.
struct Handle {
  static constexpr unsigned id_bits = 40;
  uint64_t value = root_node.value;

  NodeId id() const { return {value & ((uint64_t{1} << id_bits) - 1)}; }
  uint64_t generation() const { return value >> id_bits; }
};

/// An error that the kernel is given as it is, and that needs no log.
struct Refusal : std::exception {
  explicit Refusal(int error_number) : code{error_number} {}
  int code;
};

/// What the kernel must forget: a name in a directory, or with no name, a node's attributes.
struct Staleness {
  Handle node;
  std::string name;
};

/// One version of the store at a time, by node. Its const members are safe to use from several threads.
class PackedView {
 public:
  PackedView(Store& store, const std::string& version);

  const Snapshot& snapshot() const { return snapshot_; }
  Handle handle_of(const Entry& entry) const;
  bool is_current(Handle handle) const { return handle.generation() == generation_of(handle.id()); }
  /// The version that a handle stands for, even if it has since been changed or removed. Throws Refusal.
  Entry resolve(Handle handle) const;
  /// One name of the node in this version.
  std::optional<Entry> find(NodeId id) const;
  std::optional<Entry> find_child(NodeId directory, std::string_view name) const;

  uint32_t count_names(const Entry& entry) const { return names_of(entry).count; }
  Timestamp ctime_of(const Entry& entry) const { return ctimes_.of(entry.id, names_of(entry).last_written); }
  /// Keeps the ctime of a node that the mount has changed from changing again with the merge.
  void note_ctime(NodeId id, Timestamp time) { ctimes_.note(id, time); }
  /// Valid until `buffer` is changed. Throws what kept the bytes from being read.
  std::string_view read(Handle handle, const Entry& file, uint64_t offset, size_t length,
                        Buffer& buffer) const;

  /// Writes the first `size` bytes of `file` to an empty file, with their holes.
  void copy_content(const Entry& file, uint64_t size, const File& into) const;

  /// What other writers did between this version and a later one.
  struct News {
    TxnId txn;
    std::vector<Staleness> stale;
    /// By id: true for an update, false for the loss of a name.
    std::unordered_map<uint64_t, bool> changed_files;
    /// The log could not tell, or told too much to keep.
    bool is_incomplete = false;
  };
  News read_news(TxnId head, const std::function<bool(TxnId)>& is_own) const;
  /// Copies the files that `news` ends and that were in use lately, in case a compaction is about to drop
  /// them.
  void rescue(const News& news) const;
  /// The `pending` nodes, which the mount has changed too, keep their handles.
  void advance(const News& news, const std::set<NodeId>& pending);

  /// Call this after a merge. Pending nodes that another writer changed too now get new handles, unless
  /// the mount's own content has replaced that writer's.
  std::vector<Staleness> settle_contested(const std::function<bool(NodeId)>& has_own_content);

 private:
  struct Names {
    uint32_t count;
    TxnId last_written;
  };

  Names names_of(const Entry& entry) const;
  void add_names(NodeId id, TxnId txn, std::vector<Staleness>& stale) const;
  void outdate(NodeId id, TxnId last_current);
  uint64_t generation_of(NodeId id) const;
  std::string_view read_range(const Entry& file, uint64_t offset, size_t length, Buffer& buffer) const;

  Snapshot snapshot_;
  mutable PartReader parts_;
  ChangeTimes ctimes_;
  uint64_t oldest_known_generation_ = 0;
  uint64_t last_generation_ = 0;
  uint64_t common_generation_ = 0;
  std::unordered_map<uint64_t, uint64_t> own_generations_;
  /// The last version in which a handle, or all of a generation, stood for what the store had.
  std::unordered_map<uint64_t, TxnId> handle_ends_;
  std::map<uint64_t, TxnId> generation_ends_;
  std::map<NodeId, TxnId> contested_;
  mutable SharedCache<uint64_t, bool> used_lately_{65536};
  /// By id, for this version.
  mutable SharedCache<uint64_t, Entry> entries_{48 * MiB};
  mutable SharedCache<uint64_t, Names> names_{65536};
  mutable SharedCache<std::string, std::string> windows_{32 * MiB};
  struct Rescued {
    Entry entry;
    File content;
  };
  mutable SharedCache<uint64_t, Rescued> rescued_;
};

}  // namespace sf
