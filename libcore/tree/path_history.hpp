#pragma once

#include "tree/version.hpp"

namespace sf {

struct PathChange {
  TxnId txn;
  /// "added", "modified", "renamed" or "deleted"
  std::string_view kind;
  Entry entry;
  /// The path before a rename.
  std::string from;
};
/// Visits, oldest first, the kept changes up to `version` of a path and of all beneath it, also under the
/// other names that it was renamed from or to.
void scan_path_history(const Version& version, const std::string& path,
                       const std::function<void(const PathChange&)>& visit);

}  // namespace sf
