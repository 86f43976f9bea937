#pragma once

#include "bundle/nodes.hpp"
#include "bundle/row_batch.hpp"

namespace sf {

/// Writes the rows of the tree, and the runs through which they are found by id and by transaction.
class NodeEditor {
 public:
  explicit NodeEditor(Bundle& bundle) : bundle_{bundle}, new_rows_{bundle.database()} {}

  /// A removal waits for those that follow it. Call finish_removals() before the tree is read.
  void apply(const NodeChange& change, TxnId txn);
  void finish_removals();
  /// For the rows of a snapshot, which come by path and age, after its tags and its horizon.
  void restore(const NodeVersion& version);
  /// Deletes the rows that ended by `cutoff` and that no tag holds.
  void drop_versions(TxnId cutoff);
  /// The same, and then what only those rows used. Only the lists of extents before `first_new_list` can be
  /// dropped.
  void expire(TxnId cutoff, ExtentListId first_new_list);
  /// Deletes every row of a path and beneath it. The next expiry drops what only those used.
  void purge(const std::string& path);
  /// Fits the runs that came before this transaction to the rows that are left.
  void trim_runs(TxnId before);
  /// Must be called before a look-up by id, and before the commit.
  void flush();

 private:
  void insert(const Entry& entry, TxnId born);
  void insert_row(const Entry& entry, TxnId born, TxnId died);
  /// In format 1, each row needs a run of its own transaction.
  bool has_lasting_runs() const { return !bundle_.is_in_format_1(); }
  TxnId first_whole_version_from(TxnId txn);
  void close(const std::string& path, TxnId txn);
  void replace(const Entry& entry, TxnId txn);
  void move_contents(const std::string& from, const std::string& to, TxnId txn);
  void extend_run(const std::string& path, NodeId id, TxnId born);
  void end_run();
  void move_page(const std::string& from, const std::string& to, TxnId txn, PathRange& rest);
  void gather_removals();
  void close_removed_range();

  Bundle& bundle_;
  RowBatch new_rows_;
  RunRow run_;
  /// In descending order, as a tree is removed.
  std::vector<std::string> removals_;
  TxnId removals_txn_;
  /// Earlier removals, which are all the entries of this range.
  std::optional<PathRange> removed_range_;
  NodeVersion last_restored_;
  std::optional<std::vector<TxnId>> tagged_;
};

}  // namespace sf
