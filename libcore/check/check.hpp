#pragma once

#include "store/store.hpp"

namespace sf {

struct CheckRequest {
  /// Reads neither the chunks nor the log's records.
  bool quick = false;
  bool repair = false;
  /// Lets a repair replace a log that may be an older copy.
  bool force = false;
  /// For a repair: a copy of the store, as a bundle or a data location.
  std::string copy;
  unsigned threads = 0;
};

struct CheckReport {
  TxnId txn;
  uint64_t aggregates = 0;
  uint64_t chunks = 0;
  uint64_t bytes = 0;
  uint64_t damaged_chunks = 0;
  uint64_t damaged_files = 0;
  /// In the bundle, the log, or the parts of aggregates that hold no content.
  uint64_t other_faults = 0;
  uint64_t repairs = 0;
};

/// Reports each damaged file and each fault that is left to `observer`.
CheckReport check(const StoreAddress& address, const CheckRequest& request, Observer& observer);

}  // namespace sf
