#pragma once

#include <optional>

#include "bundle/bundle.hpp"
#include "format/log_file.hpp"
#include "storage/storage.hpp"

namespace sf {

/// Where the records of one transaction, or of one snapshot, lie.
struct LogBody {
  std::string object;
  LogIndexEntry entry;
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
  /// The entries of a checkpoint from `first` to `last`.
  std::vector<LogBody> bodies_in(CheckpointName checkpoint, TxnId first, TxnId last);
  /// The digest that the log has for `txn`. A checkpoint overrules a segment, which a paused writer may have
  /// left.
  std::optional<Digest> digest_of(TxnId txn);
  /// The digest that a checkpoint has for `txn`, if one covers it.
  std::optional<Digest> folded_digest_of(TxnId txn);

  /// What follows transaction `head`: some transactions in order, or one snapshot, or nothing.
  struct Continuation {
    std::vector<LogBody> bodies;
    std::optional<CheckpointName> snapshot;
  };
  Continuation after(TxnId head);

  /// Throws MissingError if a checkpoint has replaced the object meanwhile.
  void read(const LogBody& body, const std::function<void(const Record&)>& visit);

  /// Visits the records of the transactions after `head`, up to `last`, or of those that `wanted` accepts.
  /// Returns false, at the first of them that it cannot give, if a snapshot has taken its place.
  bool replay(TxnId head, TxnId last, const std::function<void(const Record&)>& visit,
              const std::function<bool(TxnId)>& wanted = {});

  /// Applies what `bundle` lacks, up to `limit`, and returns whether there was any. Throws if the bundle
  /// belongs to a history other than this one, or if the log has a gap.
  bool catch_up(Bundle& bundle, TxnId limit = end_of_time, std::optional<double> wait_seconds = {});
  /// Throws unless the log has the bundle's transaction `head`.
  void check_head(Bundle& bundle, TxnId head);
  /// Throws DamageError if the log goes on beyond a transaction that is missing after `head`.
  void check_no_gap(TxnId head);

 private:
  void apply(Bundle& bundle, const Continuation& next, TxnId limit);

  void check_header(const std::string& object, std::string_view bytes, CheckpointName span) const;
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
