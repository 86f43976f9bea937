#pragma once

#include "base/id_set.hpp"
#include "format/records.hpp"
#include "io/output.hpp"
#include "stream/record.hpp"
#include "tree/version.hpp"

namespace sf {

/// Speaks changes to a tree as JSON Lines.
class RecordWriter {
 public:
  /// Adds the member "layout" to an entry's record, if it has one.
  using DescribeLayout = std::function<void(JsonWriter&, const Entry&)>;
  /// The layout that an entry holds in `referent`, as those of a scan or of a replayed stream do.
  static void held_layout(JsonWriter& json, const Entry& entry);

  RecordWriter(Output& output, bool with_paths, DescribeLayout layout)
      : output_{output}, with_paths_{with_paths}, layout_{std::move(layout)} {}

  /// Tells the history that the next transaction goes on from, if this writer has not written it.
  void continue_from(HistoryId history) { history_ = history; }
  void begin(uint64_t txn, uint64_t first_seq, bool merged = false);
  void write(const NodeChange& change);
  void end(HistoryId history);
  /// Completes the last line. Until then the output is seen to be cut, so a failure between two transactions
  /// cannot pass for the end of the stream.
  void finish();
  /// Records up to this number are passed over.
  uint64_t skip_through = 0;

  using Scan = std::function<void(const std::function<void(const Entry&)>&)>;
  /// Writes the tree that `scan` gives in byte order, twice, as one transaction that reaches `last`.
  void write_merged(const Scan& scan, uint64_t txn, StreamPosition last);

 private:
  void write_line(std::string_view op, const Entry& entry, NodeId parent, std::string_view path,
                  bool with_attributes, const NodeChange* move = nullptr);
  JsonWriter start_line(std::string_view op, NodeId id, NodeId parent);
  void print_line(JsonWriter& json);

  Output& output_;
  bool with_paths_;
  DescribeLayout layout_;
  uint64_t txn_ = 0;
  uint64_t first_seq_ = 0;
  uint64_t seq_ = 0;
  bool merged_ = false;
  HistoryId history_;
  std::string line_;
  /// What the last line still lacks. It says whether the transaction goes on.
  std::string line_end_;
};

/// Finds the parents of entries that come in byte order.
class ParentFinder {
 public:
  NodeId parent_of_next(const Entry& entry);

 private:
  /// The directories whose contents may still come.
  std::vector<std::pair<std::string, NodeId>> open_;
};

}  // namespace sf
