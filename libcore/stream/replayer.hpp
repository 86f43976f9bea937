#pragma once

#include <map>

#include "store/tree_editor.hpp"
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
  /// The record creates a directory where there is one. Returns whether to take them for one.
  virtual bool adopt(const StreamRecord& /*record*/, const Entry& /*existing*/) { return false; }

  /// Whether a directory that the stream deletes must stay for the entries of others.
  virtual bool is_shared(const Entry& /*directory*/) { return false; }

  const std::string& directory_path(NodeId foreign);
  TreeEditor tree_;
  std::string root_;

 private:
  void apply(const StreamRecord& record);
  void create(const StreamRecord& record, const StreamRecord& attributes);
  void add_name(const StreamRecord& record);
  void update(const StreamRecord& record, const Entry& current);
  void move(const StreamRecord& record);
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
  Transaction transaction_{*bundle_, "", ""};
};

/// Marks the entries of a scratch tree, whose `target` holds their layout.
inline constexpr OriginId scratch_origin{1};

}  // namespace sf
