#pragma once

#include "base/glob.hpp"
#include "tree/version.hpp"

namespace sf {

/// Which entries are wanted. All conditions must hold.
struct EntryFilter {
  std::string types;  ///< letters; empty for all
  GlobSet globs;
  GlobSet excluded;
  std::optional<uint32_t> uid;
  uint64_t smallest = 0;
  uint64_t largest = UINT64_MAX;
  std::optional<Timestamp> newer;
  std::optional<Timestamp> older;
  /// The last transaction that may have written the entry.
  TxnId last_arrival = end_of_time;
  /// If set, only files without bytes, and directories without entries in this version.
  std::optional<Version> empty_in;

  void add_types(std::string_view letters);
  Detail detail() const;
  bool accepts_all() const { return detail() == Detail::path && globs.empty() && excluded.empty(); }
  bool accepts(const Entry& entry) const;
};

}  // namespace sf
