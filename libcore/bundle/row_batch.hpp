#pragma once

#include <future>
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

/// A row of the table `runs`.
struct RunRow {
  NodeId first_id;
  uint64_t count = 0;
  TxnId born;
  std::string first_path;
  std::string last_path;
};

/// Rows that wait to be inserted, until the database runs its next statement. One statement for many takes
/// half the time of one for each, and another thread inserts a full page while the next is filled.
class RowBatch final : Database::Backlog {
 public:
  static constexpr size_t page_size = 2048;

  explicit RowBatch(Database& database) : database_{database} {}
  RowBatch(const RowBatch&) = delete;
  /// Drops what is still waiting.
  ~RowBatch() override;

  /// The caller sets all its fields, since it may have been used before, and runs no statement meanwhile.
  NodeRow& add();
  void add(const RunRow& run);

 private:
  struct Page {
    std::vector<NodeRow> nodes;
    size_t node_count = 0;
    std::vector<RunRow> runs;
  };

  void finish() override;
  /// Throws again what any insertion has thrown, so that no commit can go without those rows.
  void wait();
  void insert(Page& page) noexcept;

  Database& database_;
  Page open_;
  Page full_;
  std::exception_ptr failure_;
  std::future<void> inserting_;
};

}  // namespace sf
