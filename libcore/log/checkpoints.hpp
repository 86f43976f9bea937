#pragma once

#include "log/log.hpp"

namespace sf {

/// Keeps the log a few files. Nothing is deleted before what replaces it has been published and read back.
class LogFolder {
 public:
  explicit LogFolder(const Log& log) : storage_{log.storage()}, log_{log} {}

  /// Replaces the log up to `cutoff` by a snapshot, if it has come to be much larger than one, or if
  /// `forced`.
  void drop_old_history(Bundle& bundle, TxnId cutoff, bool forced);
  /// Joins the segments up to `head`, and the checkpoints of like size before them.
  void fold(Bundle& bundle, TxnId head);
  /// Publishes the state of `bundle`, in place of a snapshot of that name that may be damaged.
  void publish_snapshot(Bundle& bundle);
  /// Deletes what a checkpoint covers, and returns how many files that was.
  uint64_t delete_covered();
  /// Throws DamageError unless the log's files leave no gap up to `head`.
  void check_whole(TxnId head);
  /// How many files fold() would join.
  uint64_t count_foldable(TxnId head);

 private:
  struct Piece {
    CheckpointName span;
    uint64_t size = 0;
    bool is_segment = false;

    std::string name() const { return is_segment ? segment_name(span.last) : span.str(); }
  };
  std::vector<Piece> list_pieces();
  std::vector<Piece> chain_to(TxnId head);
  std::vector<Piece> choose_foldable(TxnId head);
  std::vector<LogBody> bodies_of(const Piece& piece);
  void copy_body(const LogBody& body, const std::function<void(std::string_view)>& write);
  void publish_listing(const std::vector<Piece>& kept);

  Storage& storage_;
  Log log_;
};

}  // namespace sf
