#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "base/entry.hpp"
#include "mount/handle.hpp"

namespace sf {

inline constexpr size_t most_tracked_changes = 500'000;

/// Which handle each node has now, and which version each earlier handle stood for.
class Generations {
 public:
  Handle handle_of(const Entry& entry) const {
    return entry.is_directory() ? Handle{entry.id.value} : handle_of(entry.id);
  }
  bool is_current(Handle handle) const { return handle.value == handle_of(handle.id()).value; }
  /// The last version in which the handle stood for what the store had. Nothing if that is forgotten.
  std::optional<TxnId> end_of(Handle handle) const;

  /// Gives new handles to the files that other writers have updated after version `last`: by id, true for an
  /// update, and false for the loss of a name. Unless `changed` is complete, that is every file. The
  /// `pending` nodes, which the mount has changed too, keep theirs for now.
  void advance(TxnId last, const std::unordered_map<uint64_t, bool>& changed, bool is_complete,
               const std::set<NodeId>& pending);
  /// Call this after a merge. Pending nodes that another writer changed too now get new handles, unless
  /// the mount's own content has replaced that writer's. Returns those nodes.
  std::vector<NodeId> settle_contested(const std::function<bool(NodeId)>& has_own_content);

 private:
  Handle handle_of(NodeId id) const;
  void outdate(NodeId id, TxnId last_current);
  void outdate_all(TxnId last_current, const std::set<NodeId>& except);

  uint64_t oldest_known_ = 0;
  uint64_t latest_ = 0;
  /// Of all the nodes that have none of their own.
  uint64_t common_ = 0;
  std::unordered_map<uint64_t, uint64_t> own_;
  std::unordered_map<uint64_t, TxnId> handle_ends_;
  /// By the common generation that followed.
  std::map<uint64_t, TxnId> generation_ends_;
  std::map<NodeId, TxnId> contested_;
};

}  // namespace sf
