#pragma once

#include <map>

#include "commit/tree_editor.hpp"
#include "stream/record_reader.hpp"

namespace sf {

/// Carries out a stream's records, which name nodes by id, on a tree. Subclasses say what the ids and the
/// layouts mean. A record that does not fit the tree is a PathError.
class Replayer {
 public:
  /// The stream's root is the directory at `root`.
  Replayer(Transaction& transaction, std::string root) : tree_{transaction}, root_{std::move(root)} {}
  virtual ~Replayer() = default;

  void replay(const StreamTransaction& transaction);

 protected:
  /// The node that an id of the stream stands for, whether or not it exists now; 0 if the id is new.
  virtual NodeId local_id(NodeId foreign) = 0;
  /// The id for a node that is about to be made.
  virtual NodeId new_id(NodeId foreign) = 0;
  /// Sets what `entry` holds. `before` is null for a new node.
  virtual void set_content(const StreamRecord& record, const Entry* before, Entry& entry) = 0;
  /// The node has moved, or has lost one of its names.
  virtual void renamed(NodeId /*id*/) {}
  /// The record creates a node under a name that is taken. Returns whether to take the two for one.
  virtual bool adopt(const StreamRecord& /*record*/, const StreamRecord& /*attributes*/,
                     const Entry& /*existing*/) {
    return false;
  }
  /// Returns whether to pass over a record that changes this node or this name.
  virtual bool spares(NodeId /*foreign*/, NodeId /*parent*/, const std::string& /*name*/) { return false; }
  virtual void move(const StreamRecord& record);
  /// Gives an entry another path. Returns the entry as it is then, if it still is in the tree.
  virtual std::optional<Entry> relocate(const Entry& entry, const std::string& to);
  virtual void remove(NodeId foreign, const Entry& entry);

  void create(const StreamRecord& record, const StreamRecord& attributes);
  void add_name(const StreamRecord& record);
  void update(const StreamRecord& record, const Entry& current);
  /// Nothing if the name is empty or free.
  std::optional<Entry> find_name(NodeId parent, const std::string& name);

  TreeEditor tree_;
  std::string root_;

 private:
  void apply(const StreamRecord& record);
  const std::string& directory_path(NodeId foreign);
  std::vector<Entry> names_of(NodeId foreign);
  Entry pick_name(NodeId foreign, NodeId parent, const std::string& name);
  std::string free_path(const StreamRecord& record);

  std::unordered_map<uint64_t, std::string> directories_;
  /// Attributes of nodes that wait for their first name.
  std::map<NodeId, StreamRecord> nameless_;
};

/// A tree that is built from a stream in a temporary bundle, with the stream's own ids and layouts.
class ScratchTree {
 public:
  /// Reads all of a stream, which must start at its beginning.
  ScratchTree(File stream, unsigned threads);

  Transaction& transaction() { return transaction_; }
  bool has_records = false;
  uint64_t last_txn = 0;
  StreamPosition position;

 private:
  std::unique_ptr<Bundle> bundle_ = Bundle::scratch();
  Bundle::Writing scope_{*bundle_};
  Transaction transaction_{*bundle_, {}, "", ""};
};

/// Marks the entries of a scratch tree, whose `referent` holds their layout.
inline constexpr OriginId scratch_origin{1};

}  // namespace sf
