#include "mount/change_times.hpp"

#include "bundle/catalog.hpp"

namespace sf {

Timestamp ChangeTimes::of(NodeId id, TxnId written_by) const {
  if (const auto noted = noted_.find(id.value); noted != noted_.end()) return noted->second;
  if (!written_by) return start_;
  if (const auto known = commits_.find(written_by.value)) return *known;
  const PastTxn commit =
      store_.read([&](Bundle& bundle) { return find_txn(bundle, written_by).value_or(PastTxn{}); });
  // Commits have whole seconds. The number orders those of one second, and the digest tells copies apart.
  const uint64_t fraction = written_by.value % 10'000 * 100'000 + load<uint16_t>(commit.digest.data()) + 1;
  return *commits_.insert(written_by.value, {commit.txn.time, static_cast<uint32_t>(fraction)}, 1);
}

void ChangeTimes::note(NodeId id, Timestamp time) {
  constexpr size_t most_noted = 500'000;
  if (noted_.size() == most_noted) forget();
  noted_[id.value] = time;
}

}  // namespace sf
