#pragma once

#include <map>

#include "commit/transaction.hpp"

namespace sf {

/// Changes to the tree, as the records of a transaction. A PathError leaves the tree sound.
class TreeEditor {
 public:
  explicit TreeEditor(Transaction& transaction) : transaction_{transaction}, bundle_{transaction.bundle()} {}

  Transaction& transaction() { return transaction_; }
  std::optional<Entry> find(std::string_view path);
  /// Every name of a node.
  std::vector<Entry> names_of(NodeId id);
  std::optional<Entry> any_name_of(NodeId id);
  bool has_children(std::string_view path);

  /// Adds a node under a path that is free, with any directories that are missing above it.
  /// It keeps `entry.id` if that is set.
  NodeId create(Entry entry);
  /// Gives the node of `current`, under all its names, the state of `entry`.
  void update(const Entry& current, Entry entry);
  /// Makes `entry.path`, where `current` is, hold `entry`. Other names of the old node keep what they had.
  NodeId put(const std::optional<Entry>& current, Entry entry);
  /// Adds a free path as another name of a node.
  void link(const Entry& node, const std::string& path);
  /// Throws PathError if the move would make a cycle, or a path that is too long.
  void check_can_move(const Entry& entry, const std::string& to);
  /// `to` must be free.
  void move(const Entry& entry, const std::string& to);
  /// The same without the pass that looks for a path that would get too long. If there is one, this throws
  /// HalfMoved, and the transaction must be dropped.
  void move_without_looking(const Entry& entry, const std::string& to);
  struct HalfMoved : Error {
    using Error::Error;
  };
  /// Removes one name, which must not be a directory with entries.
  void remove(const Entry& entry);
  using Filter = std::function<bool(const Entry&)>;
  /// Removes what `wanted` accepts beneath `directory`, deepest first. Directories that are not emptied stay.
  void remove_beneath(std::string_view directory, const Filter& wanted = {});
  void remove_tree(const Entry& top);
  /// Gives the root the attributes, time and stamp of `root`, where the format keeps them. The time alone
  /// does not make a transaction, since a bundle's own journal changes it in a directory that holds the
  /// store.
  void set_root(Entry root);
  /// The directory at `path`, which is made if it is missing, with the owner and time of `model`.
  NodeId directory(std::string_view path, const Entry& model);

 private:
  NodeId parent_for(const Entry& entry) { return directory(parent_of(entry.path), entry); }
  NodeId insert(NodeId parent, Entry&& entry);
  void add(NodeChange&& change);
  NodeChange removal_of(const Entry& entry);
  void remember_directory(const std::string& path, NodeId id);
  void forget_directories() {
    known_directories_.clear();
    parent_path_.clear();
    parent_id_ = root_node;
  }

  Transaction& transaction_;
  Bundle& bundle_;
  std::string parent_path_;
  NodeId parent_id_ = root_node;
  /// Ids of recently used directories. Asking the bundle would first insert all waiting rows.
  std::map<std::string, NodeId, std::less<>> known_directories_;
  /// No entry lies strictly between these bounds, which spares paths that arrive in order their look-ups.
  std::optional<PathRange> gap_;
};

}  // namespace sf
