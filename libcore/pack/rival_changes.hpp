#pragma once

#include <unordered_set>

#include "commit/writer.hpp"

namespace sf {

/// The entries that other writers have replaced, removed or moved away since a version.
class RivalChanges {
 public:
  /// `bundle` is in the transaction that `writer` is building.
  RivalChanges(Writer& writer, Bundle& bundle, TxnId since);

  bool empty() const { return paths_.empty() && is_complete_; }
  bool contains(std::string_view path) const;

 private:
  /// Hashes. One that matches by chance only costs a run its tag.
  std::unordered_set<uint64_t> paths_;
  bool has_directories_ = false;
  bool is_complete_ = true;
};

}  // namespace sf
