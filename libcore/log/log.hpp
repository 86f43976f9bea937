#pragma once

#include <optional>

#include "bundle/bundle.hpp"
#include "log/file_reader.hpp"
#include "log/pieces.hpp"

namespace sf {

/// What was seen at the end of the log.
struct LogEnd {
  /// The names of other writers' requests to hold back. Only a bucket has any.
  std::vector<std::string> holds;
};

/// The log lacks the bundle's last transaction.
struct LogIsOlder : DamageError {
  using DamageError::DamageError;
};
/// The log has another transaction in the place of the bundle's last.
struct LogHasDiverged : Error {
  using Error::Error;
};

/// Reads the segments and checkpoints of one store.
class Log {
 public:
  Log(Storage& storage, const StoreId& store) : storage_{storage}, store_{store} {}

  Storage& storage() const { return storage_; }
  const StoreId& store() const { return store_; }

  std::vector<CheckpointName> checkpoints();
  /// In ascending order.
  std::vector<TxnId> segments();
  std::optional<LogBody> find_segment(TxnId txn);
  /// The segments from `first` on, until one is absent or there are `most`. With `are_there` it expects that
  /// many. A damaged one ends them too, unless it is the first.
  std::vector<LogBody> find_segments(TxnId first, uint64_t most, bool are_there);
  /// The entries of a checkpoint from `first` to `last`.
  std::vector<LogBody> bodies_in(CheckpointName checkpoint, TxnId first, TxnId last);
  /// All that a file holds.
  std::vector<LogBody> bodies_of(const LogPiece& piece);
  /// The digest that the log has for `txn`. A checkpoint overrules a segment, which a paused writer may have
  /// left.
  std::optional<Digest> digest_of(TxnId txn);
  /// The digest that a checkpoint has for `txn`, if one covers it.
  std::optional<Digest> folded_digest_of(TxnId txn);

  /// What follows transaction `head`: some transactions in order, or one snapshot, or nothing.
  struct Continuation {
    std::vector<LogBody> bodies;
    std::optional<CheckpointName> snapshot;
    /// Set if a listing has shown that nothing comes after these.
    std::optional<LogEnd> end;
  };
  /// With `holder`, it also does what check_head() does, with the same requests.
  Continuation after(TxnId head, Bundle* holder = nullptr);

  /// Visits the records of the transactions after `head`, up to `last`, or of those that `wanted` accepts.
  /// Returns false, at the first of them that it cannot give, if a snapshot has taken its place.
  bool replay(TxnId head, TxnId last, const std::function<void(const Record&)>& visit,
              const std::function<bool(TxnId)>& wanted = {});

  /// Applies what `bundle` lacks, up to `limit`, and tells what lay beyond. Throws if the bundle belongs to a
  /// history other than this one, or if the log has a gap.
  LogEnd catch_up(Bundle& bundle, TxnId limit = end_of_time, std::optional<double> wait_seconds = {});
  /// Applies what after() gave for `head`. Returns false if another process has changed the bundle meanwhile.
  bool apply(Bundle& bundle, TxnId head, const Continuation& next, TxnId limit,
             std::optional<double> wait_seconds);
  /// Throws unless the log has the bundle's transaction `head`.
  void check_head(Bundle& bundle, TxnId head);
  /// Throws DamageError if the log goes on beyond a transaction that is missing after `head`.
  void check_no_gap(TxnId head);
  /// Throws DamageError if the published list of checkpoints names one after `head`, and the log has none.
  void check_no_lost_checkpoint(TxnId head);

 private:
  /// What a bucket lists from one transaction on.
  struct Listing {
    bool has_head = false;
    /// How many segments follow it without a gap.
    uint64_t run = 0;
    std::optional<LogEnd> end;
  };

  std::vector<CheckpointName> published_checkpoints();
  Listing list_from(TxnId head);
  std::optional<Digest> digest_in(const std::vector<CheckpointName>& known, TxnId txn);
  void compare_head(Bundle& bundle, TxnId head, const std::optional<Digest>& digest) const;
  std::vector<LogBody> history_after(TxnId head, const std::vector<CheckpointName>& known);

  void check_header(const LogFileReader& file, CheckpointName span) const;
  [[noreturn]] void report_gap(TxnId missing) const;

  Storage& storage_;
  StoreId store_;
};

/// Runs `read` again if an object that it listed was folded into a checkpoint under it.
template <class Read>
auto despite_folding(Storage& storage, Read read) {
  for (int attempt = 1;; ++attempt) {
    try {
      return read();
    } catch (const MissingError&) {
      if (attempt == 8) throw;
      storage.forget();
    }
  }
}

}  // namespace sf
