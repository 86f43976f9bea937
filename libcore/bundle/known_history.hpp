#pragma once

#include <mutex>
#include <optional>

#include "base/coding.hpp"
#include "format/store_info.hpp"

namespace sf {

class Bundle;

/// A transaction, told from those that have its number in copies of the store that went another way.
struct HistoryMark {
  TxnId txn;
  Digest digest{};

  bool operator==(const HistoryMark&) const = default;
  bool is_in(Bundle& bundle) const;
};
void fields(auto& io, Is<HistoryMark> auto& mark) {
  io(mark.txn, mark.digest);
}

/// The latest that any connection of this process has seen of a bundle. What the process remembers by number
/// holds only while the file goes on from there.
class KnownHistory {
 public:
  /// Call this within a scope of `bundle`, with what last() gave before that began. Throws if the bundle is
  /// of another store, is older, or has diverged. Returns false if another connection may just have seen a
  /// later commit, which only a new scope can tell.
  bool advance(Bundle& bundle, const HistoryMark& before);
  HistoryMark last() const;

 private:
  mutable std::mutex mutex_;
  std::optional<StoreId> store_;
  HistoryMark last_;
};

}  // namespace sf
