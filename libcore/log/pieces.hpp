#pragma once

#include "format/names.hpp"
#include "storage/storage.hpp"

namespace sf {

/// A file of the log, as a listing shows it.
struct LogPiece {
  CheckpointName span;
  uint64_t size = 0;
  bool is_segment = false;

  std::string name() const { return is_segment ? segment_name(span.last) : span.str(); }
};

/// The files of a log. Whatever covers a piece comes before it.
class LogPieces {
 public:
  /// Lists the log.
  explicit LogPieces(Storage& storage);
  /// Takes them from a listing of the whole location.
  LogPieces(Storage& storage, const std::vector<ObjectInfo>& objects);

  const std::vector<LogPiece>& all() const { return pieces_; }
  /// The last transaction that any of them has.
  TxnId last() const;
  /// The fewest that lead to `head`. Throws MissingError if there is a gap.
  std::vector<LogPiece> chain_to(TxnId head) const;

 private:
  void add(std::string_view folder, std::string_view name, uint64_t size);
  void sort();

  std::string location_;
  std::vector<LogPiece> pieces_;
};

}  // namespace sf
