#include "mount/generations.hpp"

namespace sf {

Handle Generations::handle_of(NodeId id) const {
  const auto own = own_.find(id.value);
  return {id.value | (own != own_.end() ? own->second : common_) << Handle::id_bits};
}

std::optional<TxnId> Generations::end_of(Handle handle) const {
  if (const auto own = handle_ends_.find(handle.value); own != handle_ends_.end()) return own->second;
  const auto common = generation_ends_.upper_bound(handle.generation());
  if (common == generation_ends_.end() || handle.generation() < oldest_known_) return std::nullopt;
  return common->second;
}

void Generations::outdate(NodeId id, TxnId last_current) {
  handle_ends_[handle_of(id).value] = last_current;
  own_[id.value] = latest_;
}

void Generations::outdate_all(TxnId last_current, const std::set<NodeId>& except) {
  std::unordered_map<uint64_t, uint64_t> kept;
  for (const NodeId id : except) kept[id.value] = handle_of(id).generation();
  own_ = std::move(kept);
  generation_ends_[common_ = ++latest_] = last_current;
}

void Generations::advance(TxnId last, const std::unordered_map<uint64_t, bool>& changed, bool is_complete,
                          const std::set<NodeId>& pending) {
  const bool is_crowded = handle_ends_.size() > most_tracked_changes;
  if (!is_complete || is_crowded) outdate_all(last, pending);
  if (is_crowded) {
    // Handles that lose their end would be taken for a later version, so they go stale.
    handle_ends_.clear();
    oldest_known_ = latest_;
  }
  if (!changed.empty()) ++latest_;
  for (const auto& [id, updated] : changed) {
    if (!updated) {
      handle_ends_[handle_of(NodeId{id}).value] = last;
    } else if (pending.contains({id})) {
      contested_.emplace(NodeId{id}, last);
    } else {
      outdate({id}, last);
    }
  }
}

std::vector<NodeId> Generations::settle_contested(const std::function<bool(NodeId)>& has_own_content) {
  std::vector<NodeId> outdated;
  if (!contested_.empty()) ++latest_;
  for (const auto& [id, last_current] : std::exchange(contested_, {})) {
    if (has_own_content(id)) continue;
    outdate(id, last_current);
    outdated.push_back(id);
  }
  return outdated;
}

}  // namespace sf
