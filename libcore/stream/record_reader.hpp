#pragma once

#include "base/ordered_queue.hpp"
#include "io/line_reader.hpp"
#include "io/spill_buffer.hpp"
#include "stream/record.hpp"

namespace sf {

/// The stream is refused at this line.
struct StreamError : Error {
  StreamError(std::string_view stream, uint64_t line, std::string_view cause)
      : Error{stream, ": line ", line, ": ", cause} {}
};

/// The records of one whole transaction.
struct StreamTransaction {
  std::string_view stream;
  uint64_t first_line = 0;
  uint64_t txn = 0;
  uint64_t first_seq = 0;
  uint64_t count = 0;
  bool merged = false;
  /// Equal for equal records, however they were formatted.
  uint64_t hash = 0;
  /// As far as the stream tells them.
  std::optional<HistoryId> prior_history;
  HistoryId history;
  SpillBuffer records{MiB};

  uint64_t last_seq() const { return first_seq + count - 1; }
  /// Whether it is only the end of a transaction, as `export --since` may print it.
  bool starts_midway() const { return history && !prior_history && !merged && first_seq > 1; }
  /// Whether it may come after a whole transaction that ended with this history.
  bool can_follow(HistoryId before) const {
    const HistoryId prior = prior_history.value_or(HistoryId{});
    return !starts_midway() && (!prior || !before || prior == before);
  }

  /// An error that `visit` throws about one path becomes a StreamError for the record's line.
  void for_each(const std::function<void(const StreamRecord&)>& visit) const;
};

/// Splits a stream into whole transactions, and checks its form and its numbering.
class RecordReader {
 public:
  RecordReader(File input, unsigned threads);

  /// Hands over every transaction before the first fault, and then throws StreamError. `idle` is called
  /// when the input pauses.
  void read(const std::function<void(StreamTransaction)>& take, const std::function<void()>& idle = {});
  bool had_records() const { return last_.has_value(); }

 private:
  struct Job;
  /// What the numbering needs of a record.
  struct RecordHead {
    uint64_t line;
    uint64_t seq;
    uint64_t txn;
    StreamRecord::More more;
    bool merged;
    uint64_t hash;
    std::optional<HistoryId> prior_history;
    HistoryId history;
  };
  void parse(Job& job) const;
  void add(const RecordHead& record, std::string_view encoded);
  void close();

  std::string name_;
  LineReader lines_;
  WorkerPool pool_;
  std::function<void(StreamTransaction)> take_;
  StreamTransaction open_;
  std::optional<RecordHead> last_;
};

}  // namespace sf
