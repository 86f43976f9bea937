#pragma once

#include "check/data_check.hpp"
#include "commit/writer.hpp"

namespace sf {

/// Mends a store from a copy of it, which may be older or newer, and compacted in its own way.
class Healer {
 public:
  Healer(const std::string& copy, const Patience& patience)
      : copy_{{.bundle = copy, .patience = patience, .accepts_damaged_log = true}} {}

  /// For a location that has its log, and has lost its store.json. Returns whether it has put that back.
  bool restore_store_info(const StoreAddress& address);
  /// For a store whose bundle and log are both damaged: makes the bundle from the copy's, and from the part
  /// of the own log that goes on from there. Throws if that does not reach the log's end.
  void restore_bundle(const StoreAddress& given);
  /// Gives the store the transactions that only the copy has, and returns how many. A repair that was
  /// committed before them would fork the history.
  uint64_t restore_transactions(Store& store, unsigned threads, Observer& observer);
  /// Stores anew the damaged chunks that are in use and that the copy has, and returns how many those were.
  uint64_t heal(Writer& writer, const DataFaults& faults, unsigned threads);

 private:
  std::shared_ptr<Storage> own_storage(const StoreAddress& address);
  void refuse_other_history(Store& store);

  Store copy_;
};

}  // namespace sf
