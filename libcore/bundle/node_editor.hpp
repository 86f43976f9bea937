#pragma once

#include "bundle/nodes.hpp"

namespace sf {

/// Writes the rows of the tree, and the runs through which they are found by id and by transaction.
class NodeEditor {
 public:
  explicit NodeEditor(Bundle& bundle) : bundle_{bundle} {}

  void apply(const NodeChange& change, TxnId txn);
  void insert(const Entry& entry, TxnId born, TxnId died = {});
  void expire(TxnId cutoff);
  /// Must be called before a look-up by id, and before the commit.
  void flush();

 private:
  struct Run {
    NodeId first_id;
    uint64_t count = 0;
    TxnId born;
    std::string first_path;
    std::string last_path;
  };

  void close(const std::string& path, TxnId txn);
  void replace(const Entry& entry, TxnId txn);
  void move_contents(const std::string& from, const std::string& to, TxnId txn);
  void extend_run(const Entry& entry, TxnId born);

  Bundle& bundle_;
  Run run_;
};

}  // namespace sf
