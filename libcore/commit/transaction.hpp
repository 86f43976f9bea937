#pragma once

#include "bundle/applier.hpp"
#include "format/log_file.hpp"

namespace sf {

/// The records of one commit. Each takes effect in the bundle as it is added, so the builder reads its own
/// changes.
class Transaction {
 public:
  /// `bundle` must be in a Writing scope. Without a sink the records change the bundle alone.
  Transaction(Bundle& bundle, Author author, std::string_view action, std::string_view token,
              BodyWriter::Sink sink = {});

  Bundle& bundle() { return bundle_; }
  TxnId id() const { return id_; }
  Counters& next() { return next_; }
  void add(const Record& record) {
    add_in_bulk(record);
    applier_.finish_removals();
  }
  /// The same, but a removal may not show before the next add() or flush().
  void add_in_bulk(const Record& record);
  /// Makes what was added visible to a look-up by node id.
  void flush() { applier_.flush(); }
  void commit_even_if_empty() { has_records_ = true; }
  bool empty() const { return !has_records_; }
  /// Also told each change to the tree.
  std::function<void(const NodeChange&)> on_change;
  LogIndexEntry finish();

 private:
  void write(const Record& record);

  Bundle& bundle_;
  TxnId id_;
  Counters next_;
  Applier applier_;
  std::optional<BodyWriter> body_;
  bool has_records_ = false;
};

}  // namespace sf
