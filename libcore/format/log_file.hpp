#pragma once

#include <functional>

#include "format/names.hpp"
#include "format/records.hpp"
#include "format/store_info.hpp"

// Segments and checkpoints share one layout: a header, an index entry per transaction, and bodies.
namespace sf {

/// A long pack commits after this many names.
inline constexpr uint64_t usual_names_per_commit = 100'000;

struct LogHeader {
  static constexpr size_t size = 40;

  /// `span.first` is 0 for a snapshot, whose body has entry 0.
  static std::string encode(const StoreId& store, CheckpointName span);
};

struct LogIndexEntry {
  Digest digest{};
  uint64_t offset = 0;
  uint64_t length = 0;  ///< 0 for a transaction that a snapshot covers

  static uint64_t position(CheckpointName span, TxnId txn) {
    return LogHeader::size + (txn - span.first) * sizeof(LogIndexEntry);
  }
  /// Where the first body starts.
  static uint64_t end(CheckpointName span) { return position(span, span.last + 1); }
};
static_assert(sizeof(LogIndexEntry) == 32);

/// Turns records into a body: a run of compressed blocks, each after its length.
class BodyWriter {
 public:
  using Sink = std::function<void(uint64_t offset, std::string_view bytes)>;

  BodyWriter(uint64_t offset, Sink sink) : entry_{.offset = offset}, sink_{std::move(sink)} {}
  void add(const Record& record);
  LogIndexEntry finish();

 private:
  void flush();

  LogIndexEntry entry_;
  Sink sink_;
  RecordCoder coder_;
  std::string block_;
  DigestBuilder digest_;
};

/// Reads a body. Throws DamageError; the digest is checked before the last block is handed out.
class BodyReader {
 public:
  using Source = std::function<void(uint64_t offset, char* into, size_t length)>;

  BodyReader(LogIndexEntry entry, Source source) : entry_{entry}, source_{std::move(source)} {}
  /// Null at the end. Valid until the next call.
  const Record* next();

 private:
  std::string_view take(size_t length);
  void read_block();

  LogIndexEntry entry_;
  Source source_;
  uint64_t fetched_ = 0;
  std::string window_;
  size_t window_used_ = 0;
  DigestBuilder digest_;
  std::string block_;
  Decoder rest_{{}};
  RecordCoder coder_;
  Record record_;
};

}  // namespace sf
