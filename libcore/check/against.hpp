#pragma once

#include "base/entry_path.hpp"
#include "store/store.hpp"

namespace sf {

struct AgainstRequest {
  std::string directory;
  /// Where its entries are in the store. Unset for the root, or for where `sfpack BUNDLE DIRECTORY` puts
  /// them.
  std::optional<EntryPath> prefix;
  std::string version;
  /// Leaves modes, owners, times and extended attributes out.
  bool content_only = false;
  unsigned threads = 0;
};

struct AgainstReport {
  TxnId txn;
  std::string prefix;
  uint64_t entries = 0;
  uint64_t bytes = 0;
  uint64_t missing = 0;
  /// Also those that cannot be read on disk.
  uint64_t different = 0;
  uint64_t damaged = 0;
};

/// Reads a directory and the store, and tells `observer` of each entry that deleting the directory would
/// lose.
AgainstReport check_against(Store& store, const AgainstRequest& request, Observer& observer);

}  // namespace sf
