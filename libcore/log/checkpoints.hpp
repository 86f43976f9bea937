#pragma once

#include "log/log.hpp"

namespace sf {

/// Keeps the log a few files. Nothing is deleted before what replaces it has been published and read back.
class Checkpointer {
 public:
  /// Files are joined only up to the size `largest`.
  explicit Checkpointer(const Log& log, uint64_t largest = GiB)
      : storage_{log.storage()}, log_{log}, largest_{largest} {}

  /// Replaces the log up to `cutoff` by a snapshot, if it has come to be much larger than one, or if
  /// `forced`.
  void drop_old_history(Bundle& bundle, TxnId cutoff, bool forced);
  /// Joins the segments up to `head`, and the checkpoints of like size before them.
  void fold(Bundle& bundle, TxnId head);
  /// Publishes the state of `bundle`, in place of a snapshot of that name that may be damaged.
  void publish_snapshot(Bundle& bundle);
  /// Deletes what a checkpoint covers, and returns how many files that was.
  /// With `is_lasting`, only the checkpoints that it accepts count.
  uint64_t delete_covered(const std::function<bool(const LogPiece&)>& is_lasting = {});
  /// Names the checkpoints among these, for readers that cannot list.
  void publish_listing(const std::vector<LogPiece>& kept);
  /// Throws DamageError unless the log's files leave no gap up to `head`.
  void check_whole(TxnId head);
  /// How many files fold() would join.
  uint64_t count_foldable(TxnId head);

 private:
  std::vector<std::vector<LogPiece>> choose_foldable(TxnId head);
  void join(Bundle& bundle, std::span<const LogPiece> pieces);

  Storage& storage_;
  Log log_;
  uint64_t largest_;
};

}  // namespace sf
