#pragma once

#include <unordered_map>

#include "base/shared_cache.hpp"
#include "store/store.hpp"

namespace sf {

/// The ctimes of a mount's nodes. A store keeps none, so they come from the commit that last wrote a node, or
/// from when the mount saw it change. Its const members are safe to use from several threads.
class ChangeTimes {
 public:
  explicit ChangeTimes(Store& store) : store_{store} {}

  Timestamp of(NodeId id, TxnId written_by) const;
  void note(NodeId id, Timestamp time);
  /// Call this if changes may have been missed.
  void forget() { noted_.clear(); }

 private:
  Store& store_;
  Timestamp start_ = Timestamp::now();
  std::unordered_map<uint64_t, Timestamp> noted_;
  mutable SharedCache<uint64_t, Timestamp> commits_{65536};
};

}  // namespace sf
