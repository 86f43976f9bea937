#include "dedup/matcher.hpp"

#include <bitset>
#include <unordered_set>
#include <utility>

namespace sf {
namespace {

/// A large index lies outside the processor's caches.
constexpr size_t prefetch_distance = 16;

/// The fingerprints of one batch, and the chunks found for them so far. Dropped chunks match nothing.
class BatchTable {
 public:
  explicit BatchTable(std::span<const Fingerprint> batch)
      : batch_{batch}, slots_(std::bit_ceil(8 * batch.size() + 1)), found_(batch.size()) {
    for (uint32_t at = 0; at < batch.size(); ++at) {
      if (batch[at] == Fingerprint{}) continue;
      may_have_[bit_of(batch[at])] = true;
      if (uint32_t& slot = slot_of(batch[at]); slot == 0) {
        slot = at + 1;
        ++unmatched_;
      }
    }
  }

  bool complete() const { return unmatched_ == 0; }

  /// Returns how many of the container's chunks are in the batch.
  size_t look_in(ChunkId first, std::span<const Fingerprint> fingerprints,
                 const std::function<bool(ChunkId)>& usable) {
    size_t matched = 0;
    for (size_t at = 0; at < fingerprints.size(); ++at) {
      if (!may_have_[bit_of(fingerprints[at])]) continue;
      const uint32_t slot = slot_of(fingerprints[at]);
      matched += static_cast<size_t>(slot != 0);
      if (slot == 0 || found_[slot - 1] || (usable && !usable(first + at))) continue;
      found_[slot - 1] = first + at;
      --unmatched_;
    }
    return matched;
  }

  std::vector<ChunkId> result() && {
    for (size_t at = 0; at < batch_.size(); ++at) {
      if (batch_[at] != Fingerprint{}) found_[at] = found_[slot_of(batch_[at]) - 1];
    }
    return std::move(found_);
  }

 private:
  static uint16_t bit_of(Fingerprint fingerprint) { return static_cast<uint16_t>(fingerprint); }

  uint32_t& slot_of(const Fingerprint& fingerprint) {
    for (size_t at = std::to_underlying(fingerprint);; ++at) {
      uint32_t& slot = slots_[at & (slots_.size() - 1)];
      if (slot == 0 || batch_[slot - 1] == fingerprint) return slot;
    }
  }

  std::span<const Fingerprint> batch_;
  /// Nearly all of a container is not in the batch, and this tells so without a mispredicted branch.
  std::bitset<UINT16_MAX + 1> may_have_;
  std::vector<uint32_t> slots_;
  std::vector<ChunkId> found_;
  size_t unmatched_ = 0;
};

}  // namespace

void Matcher::add_container(ChunkId first, std::span<const Fingerprint> fingerprints) {
  std::vector<Fingerprint> present;
  std::ranges::remove_copy(fingerprints, std::back_inserter(present), Fingerprint{});
  const std::vector<Hook> hooks = choose_hooks(present, std::max(options_.sample, 1U));
  for (size_t at = 0; at < hooks.size(); ++at) {
    if (at + prefetch_distance < hooks.size()) index_.prefetch(hooks[at + prefetch_distance].key);
    index_.insert(hooks[at], static_cast<uint32_t>(containers_.size()));
  }
  if (!containers_.empty()) successors_[containers_.back().value] = first;
  containers_.push_back(first);
}

std::vector<ChunkId> Matcher::choose_champions(std::vector<ChunkId> hits) const {
  std::ranges::sort(hits);
  std::vector<std::pair<uint32_t, ChunkId>> ranked;
  for (const ChunkId container : hits) {
    if (ranked.empty() || ranked.back().second != container) ranked.emplace_back(0, container);
    ++ranked.back().first;
  }
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& scored) { return scored.first; });
  std::vector<ChunkId> champions;
  for (const auto& [count, container] : ranked) {
    if (count < options_.min_hits || (options_.champions != 0 && champions.size() == options_.champions))
      break;
    champions.push_back(container);
  }
  return champions;
}

std::vector<ChunkId> Matcher::match(std::span<const Fingerprint> batch, std::vector<ChunkId> suggested,
                                    const std::function<bool(ChunkId)>& usable) {
  std::vector<uint32_t> numbers;
  for (size_t at = 0; at < batch.size(); ++at) {
    if (at + prefetch_distance < batch.size()) index_.prefetch(hook_key(batch[at + prefetch_distance]));
    index_.probe(hook_key(batch[at]), numbers);
  }
  for (const uint32_t number : numbers) suggested.push_back(containers_[number]);
  std::vector<ChunkId> candidates = choose_champions(std::move(suggested));
  const bool follows_runs = report().sample > 1 && options_.champions == 0;
  // Each batch pays for looking through the recent containers, so a run that has long been over is forgotten.
  constexpr size_t longest_pause = 256;
  if (++batches_since_run_ > longest_pause) recent_.clear();
  if (follows_runs) candidates.append_range(recent_);
  if (candidates.empty()) return std::vector<ChunkId>(batch.size());

  BatchTable table{batch};
  std::unordered_set<uint64_t> tried;
  // A large batch often shares one fingerprint with a container by chance, so it needs two matches to count
  // as a run.
  constexpr size_t large_batch = 64;
  const size_t matches_needed = batch.size() < large_batch ? 1 : 2;
  for (size_t at = 0; at < candidates.size() && !table.complete(); ++at) {
    const ChunkId container = candidates[at];
    if (!tried.insert(container.value).second) continue;
    const size_t matches = table.look_in(container, *cache_.of_container(container), usable);
    if (!follows_runs || matches < matches_needed) continue;
    batches_since_run_ = 0;
    remember(container);
    // Large and small files fill containers side by side, so a run may go on in any of the next few, now or
    // in a later batch.
    ChunkId next = container;
    for (int step = 0; step < 4 && successors_.contains(next.value); ++step) {
      next = successors_[next.value];
      candidates.push_back(next);
      remember(next);
    }
  }
  return std::move(table).result();
}

void Matcher::remember(ChunkId container) {
  constexpr size_t most_recent = 64;
  std::erase(recent_, container);
  recent_.push_front(container);
  if (recent_.size() > most_recent) recent_.pop_back();
}

IndexReport Matcher::report() const {
  return {uint64_t{std::max(options_.sample, 1U)} << index_.level(), index_.peak_bytes(), cache_.loads()};
}

}  // namespace sf
