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
  /// Valid until `buffer` is changed.
  std::string_view read(Handle handle, uint64_t offset, size_t length, Buffer& buffer);

  /// Moves on to the bundle's newest version, and returns what the kernel must forget.
  std::vector<Staleness> follow_bundle();
  Store& store() { return store_; }
  bool has_access_lists();

 private:
  friend class FileSystemEditor;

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
  std::shared_ptr<const File> spooled_file(NodeId id) const;
  void take_packed_root();
  /// Needs `changing_`. `also` runs while readers are still kept out.
  void advance(TxnId head, const std::function<bool(TxnId)>& is_own, const std::function<void()>& also = {});

  Store& store_;
  bool is_pinned_;
  /// Held by whoever changes anything, for as long as that takes. Readers never wait for it.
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
