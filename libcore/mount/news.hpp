#pragma once

#include "mount/generations.hpp"
#include "tree/version.hpp"

namespace sf {

/// What other writers did between one version and a later one.
struct News {
  TxnId txn;
  std::vector<Staleness> stale;
  /// By id: true for an update, false for the loss of a name.
  std::unordered_map<uint64_t, bool> changed_files;
  /// The log could not tell, or told too much to keep.
  bool is_incomplete = false;
};

/// Leaves out the transactions that `is_own` accepts.
News read_news(const Version& known, TxnId head, const Generations& generations,
               const std::function<bool(TxnId)>& is_own);
/// Adds every name that a node has in `version`.
void add_stale_names(const Version& version, NodeId id, std::vector<Staleness>& stale);

}  // namespace sf
