#include "compact/compact.hpp"

#include <chrono>
#include <climits>
#include <ranges>

#include "bundle/catalog.hpp"
#include "commit/upgrade.hpp"
#include "compact/expiry.hpp"
#include "compact/recompress.hpp"
#include "compact/rewriter.hpp"
#include "log/checkpoints.hpp"
#include "store/user_bundles.hpp"

namespace sf {
namespace {

struct StoredAggregate {
  AggregateId id;
  uint64_t size;
  bool past_grace;
};

std::vector<StoredAggregate> list_aggregates(Storage& storage, const CompactRequest& request) {
  constexpr int64_t day = 86400;
  const int64_t grace = request.grace_seconds.value_or(storage.is_remote() ? day : 0);
  std::vector<StoredAggregate> found;
  for (const ObjectInfo& object : storage.list(aggregates_folder)) {
    if (const auto id = parse_aggregate_name(object.name))
      found.push_back({*id, object.size, grace == 0 || object.modified + grace < Timestamp::now().seconds});
  }
  return found;
}

bool is_orphan(Bundle& bundle, const StoredAggregate& stored) {
  return stored.past_grace && !has_aggregate(bundle, stored.id) && slices_in(bundle, stored.id).empty();
}

CompactReport preview(Store& store, const CompactRequest& request, Observer& observer) {
  store.follow_privately();
  const CompactionPlan plan = plan_compaction(*store.borrow(), request);
  CompactReport report = plan.report;
  if (request.recompress)
    report.recompressed = recompress(store, nullptr, plan.liveness, request, [] { return false; }, observer);
  report.bytes_freed = report.recompressed.bytes_before - report.recompressed.bytes_after;
  const Store::Lease bundle = store.borrow();
  for (const AggregateUsage& usage : plan.dead) report.bytes_freed += usage.info.size;
  report.aggregates_deleted = plan.dead.size();
  for (const AggregateGroup& group : plan.groups) {
    for (const AggregateUsage& usage : group) {
      report.bytes_freed += usage.dead() + aggregate_header_size;
      report.bytes_copied += usage.live();
    }
    report.bytes_freed -= aggregate_header_size;
    report.bytes_copied += aggregate_header_size;
    report.aggregates_rewritten += group.size();
    ++report.aggregates_written;
  }
  const std::vector<StoredAggregate> stored = list_aggregates(store.storage(), request);
  report.log_files_folded = Checkpointer{store.log()}.count_foldable(plan.head);
  const Bundle::Reading scope{*bundle};
  report.versions_expired = find_expirable(*bundle, plan.cutoff).count;
  for (const StoredAggregate& aggregate : stored) {
    if (!is_orphan(*bundle, aggregate)) continue;
    ++report.aggregates_deleted;
    report.bytes_freed += aggregate.size;
  }
  return report;
}

class Compaction {
 public:
  Compaction(Store& store, const CompactRequest& request, Observer& observer)
      : store_{store},
        request_{request},
        observer_{observer},
        writer_{store, Writer::ReserveUse::spend, Turn::maintenance()} {}

  CompactReport run() {
    // Nothing is deleted on the word of a log that lacks a part.
    Checkpointer{store_.log()}.check_whole(writer_.start());
    remove_abandoned(unfinished_database_prefix(store_.path()));
    const uint64_t bundle_size = store_.read([](Bundle& bundle) { return bundle.size_in_bytes(); });
    if (request_.upgrade || request_.recompress) upgrade_format(writer_, observer_);

    CompactionPlan plan = free_dead_aggregates();
    if (request_.recompress) {
      report_.recompressed =
          recompress(store_, &writer_, plan.liveness, request_, [this] { return out_of_time(); }, observer_);
      if (report_.recompressed.chunks > 0) plan = free_dead_aggregates();
    }
    const bool is_all_rewritten = rewrite_groups(plan);
    report_.bytes_freed -= std::min(report_.bytes_freed, report_.recompressed.bytes_after);
    drop_dictionaries();
    report_.versions_expired = expire_versions(writer_, request_, !report_.out_of_time);
    if (!report_.out_of_time) writer_.with_room([&] { fold_log(request_.snapshot || plan.purge); });
    if (plan.purge) finish_purge(plan.purge, is_all_rewritten);
    report_.bundle_bytes_freed =
        bundle_size -
        std::min(bundle_size, store_.read([](Bundle& bundle) { return bundle.size_in_bytes(); }));
    return report_;
  }

 private:
  /// Returns whether all of the plan was carried out.
  bool rewrite_groups(CompactionPlan& plan) {
    Rewriter rewriter{writer_, plan.liveness, request_, observer_};

    if (plan.purge) rewriter.replace_dictionaries(store_.read(dictionaries_before_purge));

    for (const AggregateGroup& group : plan.groups) {
      if (&group != &plan.groups.front() && out_of_time()) return false;
      rewrite(rewriter, group, static_cast<bool>(plan.purge));
    }
    return report_.aggregates_in_use == 0 && store_.read([&](Bundle& bundle) {
      return std::ranges::none_of(plan.groups | std::views::join, [&](const AggregateUsage& usage) {
        return has_aggregate(bundle, usage.info.id);
      });
    });
  }

  void drop_dictionaries() {
    const auto unused = [](Bundle& bundle) {
      return bundle.is_in_format_1() ? std::vector<DictionaryId>{} : unused_dictionaries(bundle);
    };
    if (store_.read(unused).empty()) return;
    writer_.commit("compact", [&](Transaction& transaction) {
      for (const DictionaryId id : unused(transaction.bundle())) transaction.add(DictionaryDropped{id});
    });
  }

  void finish_purge(TxnId purge, bool is_all_rewritten) {
    remove_cached_names(store_.id(), store_.path());
    const auto has_orphans = [&] {
      return std::ranges::any_of(
          list_aggregates(store_.storage(), request_), [&](const StoredAggregate& stored) {
            return !store_.read([&](Bundle& bundle) { return has_aggregate(bundle, stored.id); }) &&
                   !is_claimed(stored.id);
          });
    };
    // This run leaves one if it meets a full disk.
    if (has_orphans()) free_dead_aggregates();
    writer_.with_room([&] { store_.borrow()->shrink(true); });
    if (has_orphans())
      observer_.skipped(store_.name(),
                        "has aggregates that no commit names, which may hold purged bytes; sfcompact --grace "
                        "0 deletes them");
    if (!is_all_rewritten || report_.out_of_time || !store_.read(dictionaries_before_purge).empty())
      return observer_.skipped(store_.name(),
                               "purged bytes are left in aggregates that are in use, damaged or not reached "
                               "in time; the next sfcompact goes on");
    writer_.commit("erase", [&](Transaction& transaction) {
      if (last_purge(transaction.bundle()).txn == purge)
        transaction.add(Feature{Feature::purge, false, encode(LastPurge{purge, true})});
    });
  }

  bool is_claimed(AggregateId id) { return writer_.claims().is_claimed_by_another(id); }

  bool out_of_time() {
    return report_.out_of_time =
               std::chrono::duration<double>{std::chrono::steady_clock::now() - start_}.count() >=
               request_.max_seconds;
  }

  /// One small commit, so that it fits a full disk. It raises the horizon, after which nobody can tag
  /// or read the versions whose chunks this run drops.
  CompactionPlan free_dead_aggregates() {
    const std::vector<StoredAggregate> stored = list_aggregates(store_.storage(), request_);
    // Planning reads the whole bundle, so it comes before the lock.
    CompactionPlan plan = plan_compaction(*store_.borrow(), request_);

    writer_.commit("compact", [&](Transaction& transaction) {
      Bundle& bundle = transaction.bundle();
      if (!plan.liveness.catch_up(store_.log(), bundle, [](TxnId) { return false; }))
        plan = plan_compaction(bundle, request_);
      report_.keep_seconds = plan.report.keep_seconds;
      report_.held_by_tags = plan.report.held_by_tags;
      report_.held_by_window = plan.report.held_by_window;
      report_.below_threshold = plan.report.below_threshold;
      const Retention before = bundle.state().retention;
      const Retention after{report_.keep_seconds, std::max(before.horizon, plan.last_death)};
      if (after.keep_seconds != before.keep_seconds || after.horizon != before.horizon)
        transaction.add(after);
      // What a commit with a wrong clock has removed counts its window from now.
      if (!request_.keeps_history && plan.cutoff < plan.head && needs_dating(bundle))
        transaction.commit_even_if_empty();
      for (const AggregateUsage& usage : plan.dead) {
        const AggregateId id = usage.info.id;
        if (has_aggregate(bundle, id) && !is_claimed(id) && !plan.liveness.needs(bundle, id))
          transaction.add(AggregatesRetired{id, id});
      }
      for (const StoredAggregate& aggregate : stored) {
        if (!is_retired(bundle, aggregate.id) && is_orphan(bundle, aggregate) && !is_claimed(aggregate.id))
          transaction.add(AggregatesRetired{aggregate.id, aggregate.id});
      }
    });
    std::vector<AggregateId> ids;
    store_.read([&](Bundle& bundle) {
      for (const StoredAggregate& aggregate : stored) {
        if (!is_retired(bundle, aggregate.id)) continue;
        ids.push_back(aggregate.id);
        report_.bytes_freed += aggregate.size;
      }
    });
    report_.aggregates_deleted += delete_retired(store_, ids);
    report_.aggregates_in_use = std::ranges::count_if(
        plan.dead, [&](const AggregateUsage& usage) { return is_claimed(usage.info.id); });
    // What a run that was killed has left in a spare directory. A symlink is listed with its own size.
    for (const StoredAggregate& aggregate : stored) {
      if (aggregate.size < PATH_MAX)
        writer_.with_room([&] { store_.storage().bring_home(aggregate_name(aggregate.id)); });
    }
    return plan;
  }

  void rewrite(Rewriter& rewriter, AggregateGroup group, bool is_purging) {
    // A pack that is using an aggregate leaves it for the next run.
    const size_t in_use =
        std::erase_if(group, [&](const AggregateUsage& usage) { return is_claimed(usage.info.id); });
    report_.aggregates_in_use += in_use;
    if (in_use > 0 && (group.empty() || (group.size() == 1 && group[0].dead() == 0))) return;
    const auto sources =
        group | std::views::transform(&AggregateUsage::info) | std::ranges::to<std::vector>();
    try {
      return rewriter.rewrite(sources, report_);
    } catch (const Error& error) {
      if (!is_out_of_space(error)) throw;
    }
    // Each one that is done makes room for the next.
    std::ranges::sort(group, {}, &AggregateUsage::live);
    for (const AggregateUsage& usage : group) {
      if (usage.dead() > 0 || is_purging) rewrite_on_full_disk(rewriter, usage.info);
    }
  }

  void rewrite_on_full_disk(Rewriter& rewriter, const AggregateInfo& aggregate) {
    writer_.abandon_aggregates();
    try {
      return writer_.with_room([&] { rewriter.rewrite({&aggregate, 1}, report_); });
    } catch (const Error& error) {
      if (!is_out_of_space(error) || store_.is_remote()) throw;
      if (request_.spare_directory.empty())
        throw Error{error.what(), "; remove more, or name a directory on another disk with --spare"};
    }
    writer_.abandon_aggregates();
    rewriter.rewrite({&aggregate, 1}, report_, request_.spare_directory);
  }

  void fold_log(bool to_snapshot) {
    const auto [head, cutoff] = store_.read([&](Bundle& bundle) {
      return std::pair{bundle.state().head,
                       retention_cutoff(bundle, request_.expire_now ? 0 : report_.keep_seconds)};
    });
    Checkpointer checkpointer{store_.log()};
    checkpointer.drop_old_history(*store_.borrow(), to_snapshot ? head : cutoff, to_snapshot);
    checkpointer.fold(*store_.borrow(), head);
    report_.log_files_folded = checkpointer.delete_covered();
  }

  Store& store_;
  const CompactRequest& request_;
  Observer& observer_;
  Writer writer_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  CompactReport report_;
};

}  // namespace

CompactReport compact(Store& store, const CompactRequest& request, Observer& observer) {
  return request.dry_run ? preview(store, request, observer) : Compaction{store, request, observer}.run();
}

}  // namespace sf
