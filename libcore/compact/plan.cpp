#include "compact/plan.hpp"

#include <numeric>

#include "bundle/catalog.hpp"

namespace sf {
namespace {

/// Moves to `chosen` the small aggregates that are worth merging. One is copied only with others of at
/// least half its size, so each byte is copied a logarithmic number of times.
void choose_undersized(std::vector<AggregateUsage>& small, std::vector<AggregateUsage>& chosen) {
  constexpr uint64_t always_cheap = MiB;
  std::ranges::sort(small, {}, &AggregateUsage::live);
  size_t count = 0;
  uint64_t sum = 0;
  for (const AggregateUsage& other : chosen) sum += other.live();
  for (size_t at = 0; at < small.size(); sum += small[at++].live()) {
    if (sum > 0 && small[at].live() <= std::max(2 * sum, always_cheap)) count = at + 1;
  }
  const auto end = small.begin() + static_cast<ptrdiff_t>(count);
  chosen.insert(chosen.end(), small.begin(), end);
  small.erase(small.begin(), end);
}

bool must_be_rewritten(const AggregateUsage& usage, const CompactRequest& request,
                       const CompactionPlan& plan) {
  if (plan.purge && (usage.live_chunks < usage.chunks || usage.dead() > 0 || usage.uses_dictionary))
    return true;
  // What a recompression has replaced is of no use before it is freed.
  constexpr double threshold_after_recompression = 0.02;
  return usage.dead() > 0 &&
         usage.dead_share() >=
             std::min(request.threshold, request.recompress ? threshold_after_recompression : 1);
}

void add_groups(std::vector<AggregateUsage> chosen, const CompactRequest& request, CompactionPlan& plan) {
  std::ranges::sort(chosen, {}, [](const AggregateUsage& usage) { return usage.info.id; });
  std::vector<AggregateGroup> groups;
  uint64_t size = 0;
  for (AggregateUsage& usage : chosen) {
    if (groups.empty() || size + usage.live() > request.aggregate_size) {
      groups.emplace_back();
      size = aggregate_header_size;
    }
    size += usage.live();
    groups.back().push_back(std::move(usage));
  }
  for (AggregateGroup& group : groups) {
    if (group.size() > 1 || must_be_rewritten(group[0], request, plan)) {
      plan.groups.push_back(std::move(group));
    } else {
      plan.report.below_threshold += group[0].dead();
    }
  }
}

}  // namespace

CompactionPlan plan_compaction(Bundle& bundle, const CompactRequest& request) {
  const Bundle::Reading scope{bundle};
  const int64_t keep = request.keep_seconds.value_or(bundle.state().retention.keep_seconds);
  const LastPurge purge = last_purge(bundle);
  const TxnId cutoff =
      request.keeps_history ? TxnId{} : retention_cutoff(bundle, request.expire_now ? 0 : keep);
  CompactionPlan plan{.head = bundle.state().head,
                      .cutoff = cutoff,
                      .last_death = find_expirable(bundle, cutoff).last_death,
                      .liveness = {bundle, cutoff},
                      .purge = purge.is_erased ? TxnId{} : purge.txn,
                      .report = {.keep_seconds = keep}};
  std::array<std::vector<AggregateUsage>, 2> chosen;
  std::array<std::vector<AggregateUsage>, 2> small;

  for (AggregateUsage& usage : measure_usage(bundle, plan.liveness)) {
    plan.report.held_by_tags += usage.bytes[Liveness::tag];
    plan.report.held_by_window += usage.bytes[Liveness::window];
    const auto kind = static_cast<size_t>(usage.info.large);
    if (usage.live_chunks == 0) {
      plan.dead.push_back(std::move(usage));
    } else if (must_be_rewritten(usage, request, plan)) {
      chosen[kind].push_back(std::move(usage));
    } else if (usage.info.size < request.aggregate_size / 4) {
      small[kind].push_back(std::move(usage));
    } else {
      plan.report.below_threshold += usage.dead();
    }
  }

  for (size_t kind = 0; kind < chosen.size(); ++kind) {
    choose_undersized(small[kind], chosen[kind]);
    for (const AggregateUsage& usage : small[kind]) plan.report.below_threshold += usage.dead();
    add_groups(std::move(chosen[kind]), request, plan);
  }
  // A run that is cut short should have freed the most.
  std::ranges::stable_sort(plan.groups, std::greater{}, [](const AggregateGroup& group) {
    return std::accumulate(group.begin(), group.end(), uint64_t{0},
                           [](uint64_t sum, const AggregateUsage& usage) { return sum + usage.dead(); });
  });
  return plan;
}

}  // namespace sf
