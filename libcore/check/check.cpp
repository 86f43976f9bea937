#include "check/check.hpp"

#include "bundle/catalog.hpp"
#include "check/data_check.hpp"
#include "check/healing.hpp"
#include "compact/rewriter.hpp"
#include "log/checkpoints.hpp"

namespace sf {
namespace {

struct BundleContent {
  TxnId head;
  Digest digest;
};

BundleContent content_of(Bundle& bundle) {
  const Bundle::Reading scope{bundle};
  BodyWriter body{0, [](uint64_t, std::string_view) {}};
  dump_records(bundle, [&](const Record& record) { body.add(record); });
  return {bundle.state().head, body.finish().digest};
}

struct MetadataFaults {
  std::string bundle;
  std::string log;
};

MetadataFaults check_metadata(Store& store, bool quick) {
  MetadataFaults faults;
  const Store::Lease bundle = store.borrow();
  BundleContent content{};
  try {
    const Bundle::Reading scope{*bundle};
    bundle->check_structure();
    measure_usage(*bundle, Liveness{*bundle, {}});
    content = quick ? BundleContent{bundle->state().head, {}} : content_of(*bundle);
  } catch (const DamageError& error) {
    faults.bundle = error.what();
  }
  try {
    Log log = store.log();
    if (faults.bundle.empty()) log.check_head(*bundle, content.head);
    if (quick) {
      if (store.storage().can_list()) Checkpointer{store.log()}.check_whole(content.head);
      return faults;
    }
    const std::unique_ptr<Bundle> replayed = Bundle::create("", store.id(), "");
    log.catch_up(*replayed, content.head);
    // A snapshot may have taken the replay past the bundle, which then cannot be compared.
    if (faults.bundle.empty() && replayed->state().head == content.head &&
        content_of(*replayed).digest != content.digest) {
      faults.bundle = concat(
          store.path(), ": the bundle is damaged (it differs from the log); sfcheck --rebuild makes it anew");
    }
    log.catch_up(*replayed);
    log.check_no_gap(replayed->state().head);
    log.check_no_lost_checkpoint(replayed->state().head);
    if (replayed->state().head < content.head)
      throw MissingError{store.storage().location(), ": the log lacks transaction ",
                         replayed->state().head + 1};
  } catch (const DamageError& error) {
    faults.log = error.what();
  }
  return faults;
}

bool has_lost_its_end(Store& store, Bundle& bundle) {
  const Bundle::Reading scope{bundle};
  const auto is_there = [&](const AggregateInfo& aggregate) {
    return store.storage().find(aggregate_name(aggregate.id)).has_value();
  };
  return std::ranges::all_of(all_aggregates(bundle), is_there) && has_later_aggregates(store.log(), bundle);
}

/// An older copy of the data location is sound as it is, and the bundle's log would make garbage of it.
void refuse_older_copy(Store& store, Bundle& bundle) {
  const TxnId last = LogPieces{store.storage()}.last();
  const TxnId head = bundle.fresh_state().head;
  if (last && last < head && !(store.uses_own_location() && has_lost_its_end(store, bundle))) {
    throw DamageError{store.storage().location(),
                      ": ends at transaction ",
                      last,
                      " of the bundle's ",
                      head,
                      ", as an older copy does; to go back to it, move the bundle away and run sfcheck "
                      "--rebuild, and to bring it forward, give --force"};
  }
}

/// Throws if a part of the log that can be read tells another history than the bundle.
void refuse_diverged_copy(Log& log, Bundle& bundle) {
  const TxnId head = bundle.fresh_state().head;
  const auto compare = [&](TxnId txn) {
    try {
      if (const auto segment = log.folded_digest_of(txn) ? std::nullopt : log.find_segment(txn))
        segment->read([](const Record&) {});
      log.check_head(bundle, txn);
    } catch (const DamageError&) {
      return;
    }
  };
  for (const CheckpointName checkpoint : log.checkpoints()) compare(std::min(checkpoint.last, head));
  for (const TxnId txn : log.segments()) compare(std::min(txn, head));
}

/// A sound bundle has all that the log had, up to its own head.
void mend_log(Store& store, bool force) {
  const Claims claims = store.start_writing();
  const auto lock = store.lock();
  const Store::Lease bundle = store.borrow();
  Log log = store.log();
  refuse_diverged_copy(log, *bundle);
  if (!force) refuse_older_copy(store, *bundle);
  Checkpointer checkpointer{store.log()};
  checkpointer.publish_snapshot(*bundle);
  checkpointer.delete_covered();
}

class Check {
 public:
  Check(const StoreAddress& address, const CheckRequest& request, Observer& observer)
      : address_{address}, request_{request}, observer_{observer} {}

  CheckReport run() {
    if (!request_.copy.empty()) healer_.emplace(request_.copy, address_.patience);
    if (healer_ && healer_->restore_store_info(address_))
      repaired(concat("put ", store_info_name, " back from the copy"));
    try {
      if (healer_ && !is_location(address_.bundle) && !bundle_exists(address_.bundle)) rebuild();
      store_.emplace(address_);
    } catch (const DamageError&) {
      if (!request_.repair) throw;
      rebuild();
    }
    store_->check_pairing();
    if (!request_.repair) {
      Store as_it_is{address_};
      auto metadata = std::async(std::launch::async, check_metadata, std::ref(as_it_is), request_.quick);
      std::optional<DataFaults> faults;
      look_ahead();
      try {
        faults = check_data(*store_, request_, report_, observer_);
      } catch (const DamageError& error) {
        report_fault(error.what());
      }
      if (report(metadata.get()) && faults) report(*faults);
      note_if_behind(as_it_is);
      return report_;
    }
    if (!report(mend_metadata()) || report_.other_faults > 0) return report_;
    if (const uint64_t count =
            healer_ ? healer_->restore_transactions(*store_, request_.threads, observer_) : 0)
      repaired(concat("took ", counted(count, "later transaction"), " from the copy"));
    Writer writer{*store_, Writer::ReserveUse::keep, Turn::maintenance()};
    DataFaults faults = check_data(*store_, request_, report_, observer_);
    if (healer_) heal(writer, *healer_, faults);
    quarantine(writer, faults);
    mend_envelopes(writer, faults);
    report(faults);
    return report_;
  }

 private:
  /// The data of commits that the bundle lacks is checked too.
  void look_ahead() {
    try {
      store_->follow_privately();
      log_head_ = store_->borrow()->fresh_state().head;
    } catch (const DamageError&) {
      // The check of the log reports this.
      return;
    }
  }

  void note_if_behind(Store& as_it_is) {
    const TxnId head = report_.other_faults == 0 ? as_it_is.borrow()->fresh_state().head : end_of_time;
    if (head < log_head_)
      observer_.note(concat(as_it_is.path(), ": shows transaction ", head, ", and the log has ", log_head_,
                            "; sfstream pull brings it up to date"));
  }

  void rebuild() {
    store_.reset();
    try {
      rebuild_bundle(address_, observer_);
      repaired("made the bundle anew from the log");
    } catch (const DamageError&) {
      if (!healer_) throw;
      healer_->restore_bundle(address_);
      repaired("made the bundle anew from the copy");
    }
    store_.emplace(address_);
  }

  void repaired(std::string_view what) {
    ++report_.repairs;
    observer_.note(what);
  }

  void report_fault(std::string_view fault) {
    ++report_.other_faults;
    observer_.damaged("", fault);
  }

  MetadataFaults mend_metadata() {
    MetadataFaults faults = check_metadata(*store_, false);
    if (healer_ && !faults.bundle.empty() && !faults.log.empty()) {
      rebuild();
      faults = check_metadata(*store_, false);
    }
    if (faults.bundle.empty() == faults.log.empty()) return faults;
    if (faults.log.empty()) {
      rebuild();
    } else {
      mend_log(*store_, request_.force);
      repaired("replaced the damaged log by a snapshot of the bundle");
    }
    return check_metadata(*store_, false);
  }

  /// Returns whether the bundle is sound.
  bool report(const MetadataFaults& faults) {
    if (!faults.bundle.empty()) report_fault(faults.bundle);
    if (!faults.log.empty()) report_fault(faults.log);
    return faults.bundle.empty();
  }

  void report(const DataFaults& faults) {
    // A compaction may have run meanwhile, so what matters is what the newest state still uses.
    const Store::Lease bundle =
        report_.other_faults > 0 || (faults.chunks.empty() && faults.envelopes.empty()) ? store_->borrow()
                                                                                        : store_->newest();
    report_.txn = bundle->fresh_state().head;
    if (!faults.chunks.empty()) name_damaged_files(*bundle, faults, report_, observer_);
    if (faults.envelopes.empty()) return;
    std::vector<std::string> unexplained;
    {
      const Bundle::Reading scope{*bundle};
      for (const AggregateUsage& usage : measure_usage(*bundle, {*bundle, {}})) {
        const auto fault = faults.envelopes.find(usage.info.id);
        if (fault != faults.envelopes.end() && usage.live_chunks > 0 &&
            !has_quarantine(*bundle, usage.info.id))
          unexplained.push_back(fault->second);
      }
    }
    for (const std::string& fault : unexplained) report_fault(fault);
  }

  /// Marks damaged chunks, so that packing their files again heals them, and clears those that read again.
  void quarantine(Writer& writer, const DataFaults& faults) {
    uint64_t changes = 0;
    writer.commit("repair", [&](Transaction& transaction) {
      Bundle& bundle = transaction.bundle();
      std::vector<Quarantine> marks;
      for (const ChunkId chunk : quarantined_in(bundle, {}, bundle.state().next.chunk.value)) {
        if (faults.cause_of(chunk) == nullptr) marks.push_back({chunk, false});
      }
      SoundChunks sound{bundle};
      for (const auto& [first, run] : faults.chunks) {
        for (ChunkId chunk = first; chunk < first + run.count; chunk.take()) {
          if (sound.contains(chunk)) marks.push_back({chunk, true});
        }
      }
      for (const Quarantine& mark : marks) transaction.add(mark);
      changes = marks.size();
    });
    if (changes > 0)
      repaired(concat("changed the quarantine of ", counted(changes, "chunk"),
                      "; packing damaged files again heals them"));
  }

  /// Afterwards nothing uses the damaged chunks, so their aggregates can be written anew without them.
  void heal(Writer& writer, Healer& healer, DataFaults& faults) {
    const uint64_t count = healer.heal(writer, faults, request_.threads);
    if (count == 0) return;
    repaired(concat("healed ", counted(count, "chunk"), " from the copy"));
    Liveness liveness{*store_->borrow(), {}};
    Rewriter rewriter{writer, liveness, {.threads = request_.threads}, observer_};
    for (const AggregateInfo& aggregate : store_->read(all_aggregates)) {
      bool was_damaged = false;
      bool is_damaged = false;
      for (const SliceRow& row :
           store_->read([&](Bundle& bundle) { return slices_in(bundle, aggregate.id); })) {
        for (ChunkId chunk = row.first; chunk < row.first + row.count; chunk.take()) {
          was_damaged |= faults.cause_of(chunk) != nullptr;
          is_damaged |= faults.cause_of(chunk) != nullptr && liveness.is_live(chunk);
        }
      }
      if (CompactReport done; was_damaged && !is_damaged) rewriter.rewrite({&aggregate, 1}, done);
    }
  }

  void mend_envelopes(Writer& writer, DataFaults& faults) {
    if (faults.envelopes.empty()) return;
    Liveness liveness{*store_->borrow(), {}};
    Rewriter rewriter{writer, liveness, {.threads = request_.threads}, observer_};
    for (const AggregateInfo& aggregate : store_->read(all_aggregates)) {
      if (!faults.envelopes.contains(aggregate.id) ||
          store_->read([&](Bundle& bundle) { return has_quarantine(bundle, aggregate.id); }))
        continue;
      CompactReport done;
      rewriter.rewrite({&aggregate, 1}, done);
      if (done.aggregates_rewritten > 0)
        repaired(concat("copied aggregate ", aggregate.id, ", whose content was intact"));
    }
  }

  const StoreAddress& address_;
  const CheckRequest& request_;
  Observer& observer_;
  std::optional<Healer> healer_;
  std::optional<Store> store_;
  TxnId log_head_;
  CheckReport report_;
};

}  // namespace

CheckReport check(const StoreAddress& address, const CheckRequest& request, Observer& observer) {
  return Check{address, request, observer}.run();
}

}  // namespace sf
