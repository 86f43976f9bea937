#include "content/liveness.hpp"

#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"

namespace sf {

Liveness::Liveness(Bundle& bundle, TxnId cutoff) {
  const Bundle::Reading scope{bundle};
  head_ = bundle.state().head;
  cutoff = std::max(cutoff, bundle.state().retention.horizon);
  const std::vector<TxnId> tagged = tagged_versions(bundle);
  std::array<IdSet<ExtentListId>, nobody> lists;
  const auto visit_node = [&](const ContentUse& use) {
    Holder holder = newest;
    if (use.died) {
      const auto first_tag = std::ranges::lower_bound(tagged, use.born);
      const bool is_tagged = first_tag != tagged.end() && *first_tag < use.died;
      if (!is_tagged && use.died <= cutoff) return;
      holder = is_tagged ? tag : window;
    }
    if (use.chunk) hold(use.chunk, holder);
    if (use.extents) lists[holder].insert(use.extents);
  };
  scan_content_uses(bundle, visit_node, [&](ExtentListId list, ChunkId chunk) {
    for (const Holder holder : {newest, tag, window}) {
      if (lists[holder].contains(list)) hold(chunk, holder);
    }
  });
}

void Liveness::hold(ChunkId chunk, Holder holder) {
  held_[holder].insert(chunk);
  if (live_.insert(chunk)) ++live_chunks_;
}

bool Liveness::catch_up(Log log, Bundle& bundle, const std::function<bool(TxnId)>& is_own) {
  const Bundle::Reading scope{bundle};
  bool keeps_the_same = true;
  const auto note = [&](const Record& record) {
    if (const auto* change = std::get_if<NodeChange>(&record)) {
      for (const Extent& extent : find_extents(bundle, change->entry)) hold(extent.chunk, newest);
    } else if (const auto* redirect = std::get_if<Redirect>(&record)) {
      hold(redirect->to, newest);
    } else if (const auto* tagged = std::get_if<Tag>(&record)) {
      keeps_the_same &= !tagged->txn || tagged->txn >= head_;
    } else {
      keeps_the_same &= !std::holds_alternative<Retention>(record);
    }
  };
  try {
    if (!log.replay(head_, bundle.state().head, note, std::not_fn(is_own)) || !keeps_the_same) return false;
  } catch (const MissingError&) {
    // Another compaction has forgotten a list of extents since.
    return false;
  }
  head_ = bundle.state().head;
  return true;
}

bool Liveness::needs(Bundle& bundle, AggregateId aggregate) const {
  for (const SliceRow& row : slices_in(bundle, aggregate)) {
    for (ChunkId chunk = row.first; chunk < row.first + row.count; chunk.take()) {
      if (is_live(chunk)) return true;
    }
  }
  return false;
}

Liveness::Holder Liveness::holder_of(ChunkId chunk) const {
  for (const Holder holder : {newest, tag, window}) {
    if (held_[holder].contains(chunk)) return holder;
  }
  return nobody;
}

SoundChunks::SoundChunks(Bundle& bundle) : bundle_{&bundle}, has_damage_{has_damage(bundle)} {}

bool SoundChunks::contains(ChunkId chunk) {
  if (const auto row = held_.contains(chunk) ? std::nullopt : find_slice(*bundle_, chunk)) {
    const Slice slice{*row};
    for (ChunkId each = slice.first; slice.spans(each); each.take()) {
      if (slice.holds(each)) held_.insert(each);
    }
  }
  return held_.contains(chunk) && !(has_damage_ && is_quarantined(*bundle_, chunk));
}

TxnId retention_cutoff(Bundle& bundle, int64_t keep_seconds) {
  return keep_seconds == 0 ? bundle.state().head
                           : last_txn_until(bundle, Timestamp::now().seconds - keep_seconds - 1);
}

std::vector<AggregateUsage> measure_usage(Bundle& bundle, const Liveness& liveness) {
  const Bundle::Reading scope{bundle};
  std::vector<AggregateUsage> all;
  uint64_t live_chunks = 0;
  for (AggregateInfo& aggregate : all_aggregates(bundle)) {
    AggregateUsage& usage = all.emplace_back(AggregateUsage{.info = std::move(aggregate)});
    for (const SliceRow& row : slices_in(bundle, usage.info.id)) {
      usage.uses_dictionary |= static_cast<bool>(row.dictionary);
      const Slice slice{row};
      for (ChunkId chunk = slice.first; slice.spans(chunk); chunk.take()) {
        if (!slice.holds(chunk)) continue;
        ++usage.chunks;
        const Liveness::Holder holder = liveness.holder_of(chunk);
        if (holder == Liveness::nobody) continue;
        ++usage.live_chunks;
        ++live_chunks;
        usage.bytes[holder] += slice.place(chunk).stored + slice.digest_size();
      }
    }
  }
  if (live_chunks != liveness.live_chunks()) {
    throw DamageError{
        bundle.name(),
        ": the bundle is damaged (files use chunks that no aggregate has); sfcheck --rebuild makes it anew"};
  }
  return all;
}

}  // namespace sf
