#pragma once

#include "commit/transaction.hpp"
#include "stream/record_reader.hpp"

namespace sf {

/// What a view remembers of one origin's stream: which node each id stands for, and the history of each
/// record. Both are rows of `aliases`, laid out as sftools-format(5) describes.
class ImportMemory {
 public:
  /// `is_new` promises that the origin has no rows yet.
  ImportMemory(Transaction& transaction, OriginId origin, bool is_new)
      : transaction_{transaction}, origin_{origin}, is_new_{is_new} {}

  /// The node, whether or not it exists now; 0 if the id stands for none.
  NodeId local_id(NodeId foreign);
  /// The id that stands for a node; 0 if none does. This is slow.
  NodeId foreign_id(NodeId local);
  void bind(NodeId foreign, NodeId local);
  void unbind(NodeId foreign) { bind(foreign, root_node); }

  void remember_history(const StreamTransaction& transaction);
  /// Of the transaction that held this record; 0 if it is unknown.
  HistoryId history_at(uint64_t seq);

  /// Call this before the transaction ends.
  void flush();

 private:
  struct Binding {
    NodeId local;
    uint64_t generations = 0;
  };
  Binding find(NodeId foreign);
  NodeId first_binding(NodeId foreign);

  Transaction& transaction_;
  OriginId origin_;
  bool is_new_;
  bool has_rebound_ = false;
  /// Bindings that have no row yet.
  Alias run_;
  NodeId highest_;
};

}  // namespace sf
