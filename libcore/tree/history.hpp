#pragma once

#include "tree/version.hpp"

namespace sf {

struct TxnSummary {
  TxnInfo info;
  Author author;
  /// How many records of the stream it has.
  uint64_t records = 0;
  /// Whether its version can still be read.
  bool is_whole = false;
};
/// Throws DamageError if the bundle lacks it.
TxnSummary summarize_txn(Store& store, TxnId txn);
/// The last transaction that is known to have been made by `time`.
TxnId txn_at_time(Store& store, Timestamp time);
std::vector<Tag> list_tags(Store& store);

}  // namespace sf
