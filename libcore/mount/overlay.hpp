#pragma once

#include <set>

#include "mount/packed_view.hpp"

namespace sf {

/// A node as the mount shows it.
struct Node {
  Handle handle;
  Entry entry;
  uint32_t names = 1;
  /// The content, the size and the time are those of the node's file in the spool.
  bool is_spooled = false;
  Timestamp ctime;
  /// FileSystem sets this.
  uint32_t directory_links = 1;
};

/// What a plain listing tells of a node.
struct Child {
  std::string name;
  NodeId id;
  uint32_t mode = 0;
  bool is_pending = false;
};

/// The pending changes of a mount, laid over a packed version. Its const members are safe to use from several
/// threads.
class Overlay {
 public:
  explicit Overlay(const PackedView& packed) : packed_{packed} {}

  /// Throws Refusal.
  Node resolve(Handle handle) const;
  std::optional<Node> find_child(NodeId directory, std::string_view name) const;
  /// At most `limit` children after the name `after`, in byte order.
  std::vector<Child> children(NodeId directory, std::string_view after, size_t limit) const;
  /// The same in full. Each entry's path is its name.
  std::vector<Node> child_nodes(NodeId directory, std::string_view after, size_t limit) const;
  std::string path_of(NodeId id) const;
  /// The last names of all the paths that a node is known to have or have had.
  std::vector<std::string> names_ever_of(NodeId id) const;
  /// 2 and one for each subdirectory; or 1, which tools take for unknown.
  uint32_t links_of_directory(NodeId id) const;
  NodeId parent_of_directory(NodeId id) const { return place_of(id).first; }
  bool is_pending(NodeId id) const { return nodes_.contains(id); }
  bool is_spooled(NodeId id) const { return is_pending(id) && nodes_.at(id).is_spooled; }
  std::set<NodeId> pending_ids() const;
  const Node& pending_node(NodeId id) const { return nodes_.at(id); }

  /// For a node that has changed just now.
  void set_node(const Node& node) { (nodes_[node.entry.id] = node).ctime = Timestamp::now(); }
  void restore_node(const Node& node) { nodes_[node.entry.id] = node; }
  /// A null id takes the name away.
  void set_name(NodeId directory, const std::string& name, NodeId id, bool moves_directory = false);
  void count_subdirectory(NodeId directory, int change) { new_subdirectories_[directory] += change; }
  /// Forgets all changes, except the nodes that `keep` accepts.
  void clear(const std::function<bool(const Node&)>& keep);

 private:
  using Place = std::pair<NodeId, std::string>;
  template <class Take>
  void merge_children(NodeId directory, std::string_view after, size_t limit, Detail detail, Take take) const;
  Node node_of(Entry packed) const;
  Place place_of(NodeId id) const;

  const PackedView& packed_;
  std::map<NodeId, Node> nodes_;
  std::map<Place, NodeId> names_;
  /// The last name that each node was given.
  std::map<NodeId, Place> places_;
  std::map<NodeId, int64_t> new_subdirectories_;
  bool has_moved_directories_ = false;
};

}  // namespace sf
