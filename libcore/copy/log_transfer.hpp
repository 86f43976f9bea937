#pragma once

#include <set>

#include "log/file_writer.hpp"
#include "log/log.hpp"

namespace sf {

/// The part of a store's log that a copy lacks: verified, written at the copy, and not published yet.
class LogTransfer {
 public:
  /// `state` is the source's, and `head` the copy's last transaction. Throws MissingError if the source's log
  /// changes under it.
  LogTransfer(Log source, Bundle& state, Storage& destination, TxnId head);

  /// The aggregates that this part brings into the store.
  const std::set<AggregateId>& named() const { return named_; }
  /// Whether a snapshot stands for its start, so that it also names aggregates that the copy's log has.
  bool has_snapshot() const { return !files_.empty() && files_.front().piece.span.is_snapshot(); }

  /// Takes the copy to `state` in one step. `is_there` tells which aggregates the copy has. Returns false if
  /// another has changed the copy's log.
  bool publish(const std::function<bool(AggregateId)>& is_there);

 private:
  void note(const Record& record);
  void add(const LogBody& body, TxnId txn);
  void close_checkpoint();
  void update_listing(const NewLogFile* leaving = nullptr);

  Log source_;
  Bundle& state_;
  Storage& destination_;
  TxnId head_;
  std::optional<CheckpointWriter> open_;
  std::vector<NewLogFile> files_;
  std::set<AggregateId> named_;
  /// Those that a reader needs who sees only some of the files.
  std::set<AggregateId> named_before_last_;
};

/// Writes one of the source's snapshots at the destination. `visit` sees its records.
NewLogFile copy_snapshot(Log& source, CheckpointName name, Storage& destination, const EmitRecord& visit);

}  // namespace sf
