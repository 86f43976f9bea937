#pragma once

#include "store/store.hpp"

namespace sf {

struct CopyRequest {
  /// Its `bundle` is a directory or a URL.
  StoreAddress destination;
  /// Also deletes there what the source has retired.
  bool prune = false;
  bool dry_run = false;
  unsigned threads = 0;
};

struct CopyReport {
  /// The last that the copy has now.
  TxnId txn;
  uint64_t transactions = 0;
  uint64_t aggregates = 0;
  /// Of those aggregates.
  uint64_t bytes = 0;
  uint64_t aggregates_deleted = 0;
  uint64_t bytes_deleted = 0;
};

/// Brings a copy of a store up to date, or starts one. The copy is whole at every moment.
/// Damage on either side is reported to `observer`, and then the copy's log stays as it was.
CopyReport copy_store(Store& source, const CopyRequest& request, Observer& observer);

}  // namespace sf
