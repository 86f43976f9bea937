#include "copy/copy.hpp"

#include "base/entry_path.hpp"
#include "bundle/catalog.hpp"
#include "commit/writer.hpp"
#include "copy/aggregate_transfer.hpp"
#include "copy/log_transfer.hpp"
#include "log/checkpoints.hpp"
#include "store/other_bundles.hpp"

namespace sf {
namespace {

/// What the destination holds.
struct Holdings {
  LogPieces log;
  /// Their sizes.
  std::map<AggregateId, uint64_t> aggregates;
};

Holdings list_holdings(Storage& storage) {
  storage.forget();
  const std::vector<ObjectInfo> objects = storage.list("");
  Holdings holdings{{storage, objects}};
  for (const ObjectInfo& object : objects) {
    const auto id = is_beneath(object.name, aggregates_folder)
                        ? parse_aggregate_name(relative_to(object.name, aggregates_folder))
                        : std::nullopt;
    if (id) holdings.aggregates[*id] = object.size;
  }
  return holdings;
}

class Copy {
 public:
  Copy(Store& source, const CopyRequest& request, Observer& observer)
      : source_{source},
        request_{request},
        observer_{observer},
        destination_{storage_for(request.destination, request.destination.bundle)},
        log_{*destination_, source.id()} {}

  CopyReport run() {
    check_destination();
    // A round ends early if the source's compaction has taken something away. What it has sent stays.
    constexpr int most_rounds = 100;
    constexpr int most_rounds_without_news = 4;
    TxnId last_seen = end_of_time;
    for (int round = 1, without_news = 0;; ++round) {
      const std::unique_ptr<Bundle> state = source_.private_bundle();
      const Bundle::Reading scope{*state};
      const bool has_news = std::exchange(last_seen, state->state().head) != state->state().head;
      if (!has_news && !faults_.empty()) return report_faults();
      without_news = has_news ? 0 : without_news + 1;
      try {
        if (bring_up_to(*state, !has_news)) return report_;
      } catch (const MissingError&) {
        if (without_news == most_rounds_without_news) throw;
      }
      if (round == most_rounds && !faults_.empty()) return report_faults();
      if (round == most_rounds)
        throw BusyError{source_.name(), ": kept changing under the copy; run this again"};
    }
  }

 private:
  void check_destination() {
    const std::string& location = destination_->location();
    if (!destination_->can_list()) destination_->prepare();
    if (const auto status = is_url(location) ? std::nullopt : status_if_exists(location);
        status && !S_ISDIR(status->st_mode))
      throw UsageError{location, ": is a file; a copy goes to a directory or to s3://"};
    if (location == source_.data_location() || (!is_url(location) && source_.owns(location)))
      throw UsageError{location, ": belongs to the source"};
    const std::optional<StoreInfo> info = read_store_info(*destination_);
    if (info && info->id != source_.id())
      throw Error{location, ": holds another store than ", source_.name()};
    has_store_ = info.has_value();
    if (!has_store_ && request_.dry_run) destination_->check_unused();
    format_ = info.value_or(StoreInfo{}).format;
  }

  /// Nothing is written, or even tested, while there is nothing to do.
  void start_writing() {
    if (claims_) return;
    const Patience& patience = request_.destination.patience;
    if (!has_store_) {
      source_.check_pairing();
      start_store(*destination_, patience, store_info_text(source_.storage()));
      check_destination();
    }
    claims_.emplace(destination_->start_writing());
    const Turn turn = Turn::maintenance();
    claims_->take_turn(turn.work, patience, concat(destination_->location(), ": ", turn.obstacle));
  }

  CopyReport report_faults() {
    for (const std::string& fault : faults_) observer_.damaged("", fault);
    return report_;
  }

  /// Another program may have begun the copy. In a bucket, an object is whole or absent.
  void refuse_cut_files(const std::vector<LogPiece>& chain) {
    if (destination_->is_remote()) return;
    for (const LogPiece& piece : chain) {
      const LogIndexEntry last = log_.bodies_of(piece).back().entry;
      if (last.offset + last.length > piece.size)
        throw DamageError{destination_->describe(piece.name()),
                          ": is cut short; delete it and the later files of the log"};
    }
  }

  void refuse_other_history(Bundle& state, const Holdings& holdings) {
    const TxnId shared = std::min(holdings.log.last(), state.state().head);
    refuse_cut_files(holdings.log.chain_to(holdings.log.last()));
    if (!shared) return;
    const LogPiece piece = holdings.log.chain_to(shared).back();
    const LogBody body =
        piece.is_segment ? log_.bodies_of(piece).front() : log_.bodies_in(piece.span, shared, shared).front();
    if (body.entry.digest != digest_of(state, shared))
      throw Error{destination_->location(), ": has diverged from ", source_.name(),
                  ", since both were written to; make a new copy elsewhere"};
  }

  /// The aggregates that the copy has and that its log does not name. A killed run left them, perhaps from
  /// another history.
  std::set<AggregateId> find_uncommitted(const Holdings& holdings, const LogTransfer& transfer) {
    std::set<AggregateId> uncommitted = transfer.named();
    if (!transfer.has_snapshot()) return uncommitted;
    for (const LogPiece& piece : holdings.log.chain_to(holdings.log.last())) {
      for (const LogBody& body : log_.bodies_of(piece)) {
        body.read([&](const Record& record) {
          if (const auto* aggregate = std::get_if<AggregateInfo>(&record)) uncommitted.erase(aggregate->id);
        });
      }
    }
    return uncommitted;
  }

  void count_sent(const AggregateInfo& aggregate) {
    ++report_.aggregates;
    report_.bytes += aggregate.size;
  }

  void send_aggregates(Bundle& state, const Holdings& holdings, const std::set<AggregateId>& uncommitted) {
    AggregateTransfer transfer{source_, state, *destination_, request_.threads, observer_};
    for (const AggregateInfo& aggregate : all_aggregates(state)) {
      const auto held = holdings.aggregates.find(aggregate.id);
      if (held == holdings.aggregates.end() && request_.dry_run) {
        count_sent(aggregate);
      } else if (held == holdings.aggregates.end()) {
        start_writing();
        transfer.add(aggregate, AggregateTransfer::Step::send);
      } else if (held->second != aggregate.size ||
                 (uncommitted.contains(aggregate.id) && !sent_.contains(aggregate.id))) {
        transfer.add(aggregate, AggregateTransfer::Step::verify);
      }
    }
    transfer.drain();
    for (const AggregateInfo& aggregate : transfer.sent()) {
      sent_.insert(aggregate.id);
      count_sent(aggregate);
    }
    faults_ = transfer.faults();
  }

  /// Returns false if it needs another round. `is_settled` says that the source has not changed since the
  /// last.
  bool bring_up_to(Bundle& state, bool is_settled) {
    faults_.clear();
    const Holdings holdings = list_holdings(*destination_);
    const TxnId head = report_.txn = holdings.log.last();
    const TxnId last = state.state().head;
    // Another run may have started the copy since this one looked.
    if (!has_store_ && head) check_destination();
    if (!has_store_ && head)
      throw DamageError{destination_->location(), ": has a log but no ", store_info_name};
    refuse_other_history(state, holdings);
    if (head > last && !is_settled) return false;
    if (head > last)
      throw Error{destination_->location(),
                  ": is at transaction ",
                  head,
                  ", and ",
                  source_.name(),
                  " only at ",
                  last,
                  ", so the source is an older copy"};
    if (request_.dry_run) {
      send_aggregates(state, holdings, {});
    } else if (!send(state, holdings)) {
      return false;
    }
    report_.txn = last;
    report_.transactions += last - head;
    if (request_.prune) prune(state, holdings);
    return faults_.empty();
  }

  bool send(Bundle& state, const Holdings& holdings) {
    const TxnId head = holdings.log.last();
    const bool has_news = head < state.state().head;
    if (has_news || !has_store_) start_writing();
    if (has_news && format_ < state.format()) {
      replace_store_info(*destination_, store_info_text(source_.storage()));
      format_ = state.format();
    }
    LogTransfer transfer{source_.log(), state, *destination_, head};
    send_aggregates(state, holdings, find_uncommitted(holdings, transfer));
    if (!faults_.empty()) return false;
    if (!has_news) {
      // The last run may have died just after it published.
      for (const char* folder : {segments_folder, checkpoints_folder}) destination_->sync(folder);
      Checkpointer{log_}.publish_listing(holdings.log.all());
      return true;
    }
    const auto lock = destination_->lock(request_.destination.patience);
    return transfer.publish(
        [&](AggregateId id) { return holdings.aggregates.contains(id) || sent_.contains(id); });
  }

  void prune(Bundle& state, const Holdings& holdings) {
    std::vector<std::string> retired;
    if (!request_.dry_run) prune_log(state, holdings);
    for (const auto& [id, size] : holdings.aggregates) {
      if (!is_retired(state, id) || has_aggregate(state, id)) continue;
      retired.push_back(aggregate_name(id));
      report_.bytes_deleted += size;
    }
    report_.aggregates_deleted += retired.size();
    if (!request_.dry_run) destination_->remove_all(retired);
  }

  void prune_log(Bundle& state, const Holdings& holdings) {
    start_writing();
    Log source_log = source_.log();
    const std::vector<CheckpointName> own = source_log.checkpoints();
    const auto snapshot = std::ranges::find_if(own.rbegin(), own.rend(), [&](CheckpointName name) {
      return name.is_snapshot() && name.last <= holdings.log.last();
    });
    if (snapshot != own.rend() && !destination_->find(snapshot->str()))
      copy_snapshot(source_log, *snapshot, *destination_, [](const Record&) {}).publish();
    Checkpointer checkpointer{log_};
    checkpointer.fold(state, state.state().head);
    // Any other snapshot may be another run's bridge.
    checkpointer.delete_covered([&](const LogPiece& piece) {
      return !piece.span.is_snapshot() || std::ranges::contains(own, piece.span);
    });
  }

  Store& source_;
  const CopyRequest& request_;
  Observer& observer_;
  std::shared_ptr<Storage> destination_;
  Log log_;
  bool has_store_ = false;
  int64_t format_ = format_version;
  std::optional<Claims> claims_;
  IdSet<AggregateId> sent_;
  std::vector<std::string> faults_;
  CopyReport report_;
};

}  // namespace

CopyReport copy_store(Store& source, const CopyRequest& request, Observer& observer) {
  const CopyReport report = Copy{source, request, observer}.run();
  if (!bundles_with_spool(source).empty())
    observer.note(concat(source.name(), ": what a writable mount has not merged yet is not copied"));
  if (!source.read(origins_in_use).empty())
    observer.note(
        concat(source.name(), ": imported files stay at their origins; sfpack --from copies their content"));
  return report;
}

}  // namespace sf
