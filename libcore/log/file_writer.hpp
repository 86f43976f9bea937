#pragma once

#include "log/file_reader.hpp"
#include "log/pieces.hpp"

namespace sf {

/// Gathers small writes that follow each other.
class Appender {
 public:
  Appender(Upload& upload, uint64_t offset) : upload_{upload}, offset_{offset} {}

  uint64_t position() const { return offset_ + held_.size(); }
  void write(std::string_view bytes) {
    held_ += bytes;
    if (held_.size() >= MiB) flush();
  }
  void flush() {
    upload_.write(offset_, held_);
    offset_ = position();
    held_.clear();
  }

 private:
  Upload& upload_;
  uint64_t offset_;
  std::string held_;
};

/// A log file that is written, and waits to be published.
struct NewLogFile {
  LogPiece piece;
  std::unique_ptr<Upload> upload;

  /// Returns false if its name is taken.
  bool publish() const { return upload->publish(piece.name()); }
};

/// Writes a checkpoint from the bodies of transactions.
class CheckpointWriter {
 public:
  /// The checkpoint may come to end before `room.last`.
  CheckpointWriter(Storage& storage, const StoreId& store, CheckpointName room);

  uint64_t size() const { return bodies_.position(); }
  /// Verifies the next transaction's body, and appends it. With `visit`, it decodes the records too.
  void add(const LogBody& body, const std::function<void(const Record&)>& visit = {});
  NewLogFile finish();

 private:
  StoreId store_;
  TxnId first_;
  std::unique_ptr<Upload> upload_;
  Appender bodies_;
  std::string index_;
};

/// A snapshot would be larger than an object may be.
struct SnapshotTooLarge : Error {
  using Error::Error;
};

using EmitRecord = std::function<void(const Record&)>;
/// Writes the state after `last`, whose records `dump` gives.
NewLogFile write_snapshot(Storage& storage, const StoreId& store, TxnId last,
                          const std::function<void(const EmitRecord&)>& dump);

}  // namespace sf
