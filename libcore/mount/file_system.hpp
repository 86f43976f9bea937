#pragma once

#include <shared_mutex>

#include "mount/overlay.hpp"
#include "spool/merge.hpp"

namespace sf {

/// The tree that a mount shows, and the reading of it. Safe to use from several threads.
/// Its members throw Refusal for what the kernel should pass on as an error number.
class FileSystem {
 public:
  FileSystem(Store& store, const std::string& version);

  Node node(Handle handle);
  std::optional<Node> look_up(Handle directory, std::string_view name);
  std::vector<Child> children(Handle directory, std::string_view after, size_t limit);
  std::vector<Node> child_nodes(Handle directory, std::string_view after, size_t limit);
  NodeId parent_of_directory(Handle directory);
  std::vector<std::string> names_ever_of(NodeId id);
  /// Valid until `buffer` is changed.
  std::string_view read(Handle handle, uint64_t offset, size_t length, Buffer& buffer);

  /// Moves on to the bundle's newest version, and returns what the kernel must forget.
  std::vector<Staleness> follow_bundle();
  Store& store() { return store_; }
  bool has_access_lists();

  // The rest is for whoever changes the tree.

  /// Keeps other changes out for as long as it is held, and lets readers go on. Whoever holds it may look at
  /// packed() and overlay().
  std::unique_lock<std::recursive_mutex> begin_change() { return std::unique_lock{changing_}; }
  const PackedView& packed() const { return packed_; }
  const Overlay& overlay() const { return overlay_; }
  /// Says where the content of pending files lies.
  void use_spool(const File& directory) { spooled_files_ = &directory; }
  /// Lets `change` alter the overlay, at one moment for all readers.
  void show(const std::function<void(Overlay&)>& change);
  /// Moves on to the version that a merge has made, and shows the changes that it has left `pending`.
  void show_merge(const std::function<bool(TxnId)>& is_own, const std::vector<SpoolOp>& pending);

  // These need no begin_change().

  void note_open(NodeId id, bool writes);
  /// If this was the last writer of a file in the spool, returns the file's size.
  std::optional<uint64_t> note_closed(NodeId id, bool wrote);
  std::set<NodeId> nodes_being_written() const;
  /// The file in the spool that an open node has; null if its content is still packed.
  std::shared_ptr<const File> open_spooled_file(NodeId id) const;
  /// The node's content must be in the spool.
  std::shared_ptr<const File> spooled_file(NodeId id) const;
  /// Shows a node whose content has just been copied to `file` in the spool.
  void show_spooled(const Node& node, const std::shared_ptr<const File>& file);

 private:
  struct OpenFile {
    unsigned handles = 0;
    unsigned writers = 0;
    std::shared_ptr<const File> spooled;
  };

  /// Calls `read` under the shared lock, and again on the newest version if this one has expired.
  template <class Read>
  auto reading(Read read);
  /// These need one of the locks.
  Node with_spooled_state(Node node) const;
  std::shared_ptr<const File> find_spooled_file(NodeId id) const;
  void show_pending(const std::vector<SpoolOp>& pending);
  void take_packed_root();
  /// Needs `changing_`. `also` runs while readers are still kept out.
  void advance(TxnId head, const std::function<bool(TxnId)>& is_own, const std::function<void()>& also = {});

  Store& store_;
  bool is_pinned_;
  /// Held by whoever changes anything, for as long as that takes. Readers wait for it only when their version
  /// has expired.
  std::recursive_mutex changing_;
  /// Held alone only while memory is changed.
  mutable std::shared_mutex state_;
  PackedView packed_;
  Overlay overlay_{packed_};
  Entry root_;
  const File* spooled_files_ = nullptr;
  std::map<NodeId, OpenFile> open_;
  std::vector<Staleness> stale_;
};

}  // namespace sf
