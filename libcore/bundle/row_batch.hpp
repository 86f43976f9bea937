#pragma once

#include <variant>

#include "bundle/sqlite.hpp"

namespace sf {

/// A row of the table `nodes`, as it is stored.
struct NodeRow {
  std::string path;
  TxnId born;
  TxnId died;
  int64_t attributes = 0;
  int64_t size = 0;
  /// A chunk or minus a list of extents; or else a link's target or a layout.
  std::variant<int64_t, std::string> content;
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
  NodeId id;
  int64_t stamp = 0;
};

/// Rows that wait to be inserted. One statement for many takes half the time of one for each.
class RowBatch {
 public:
  explicit RowBatch(Database& database) : database_{database} {}

  /// The caller sets all its fields, since it may have been used before.
  NodeRow& add();
  size_t size() const { return count_; }
  void insert();

 private:
  Database& database_;
  std::vector<NodeRow> rows_;
  size_t count_ = 0;
};

}  // namespace sf
