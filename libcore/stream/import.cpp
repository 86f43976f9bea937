#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"
#include "commit/writer.hpp"
#include "stream/importer.hpp"
#include "stream/stream.hpp"

namespace sf {
namespace {

/// What an import has left undone, for its user to be told.
struct ImportTally {
  uint64_t passed_over = 0;
  /// The stream ends before the view's last record, and nothing shows that it has the view's history.
  bool is_in_doubt = false;
  bool follows_rollback = false;
  SparedEntries spared;
};

/// Whether a rollback has changed something beneath the prefix since the view's last import.
bool was_rolled_back(Bundle& bundle, std::string_view prefix) {
  bool changed = false;
  for (TxnId txn = bundle.state().head; txn && !changed; txn = txn - 1) {
    const std::string action{find_txn(bundle, txn).value_or(PastTxn{}).txn.verb()};
    if (action == "import") break;
    if (action != "rollback") continue;
    scan_changed_paths(bundle, txn - 1, txn,
                       [&](std::string_view path) { changed |= is_beneath(path, prefix); });
  }
  return changed;
}

/// Takes one origin through a stream's transactions: carries out the new ones, and checks the others.
class ImportProgress {
 public:
  ImportProgress(Importer& importer, Origin& origin, ImportTally& tally)
      : importer_{importer}, memory_{importer.claims().memory()}, origin_{origin}, tally_{tally} {}

  void add(const StreamTransaction& transaction) {
    const uint64_t needed = std::max<uint64_t>(origin_.next_seq, 1);
    if (transaction.first_seq > needed && !transaction.merged) {
      throw StreamError{transaction.stream, transaction.first_line,
                        concat("the sequence has a gap: this is record ", transaction.first_seq,
                               ", and the view needs record ", needed, " next")};
    }
    if (transaction.first_seq < origin_.next_seq) return pass_over(transaction);
    if (origin_.next_seq > 0 && !transaction.can_follow(memory_.history_at(origin_.next_seq - 1)))
      refuse_history(transaction);
    importer_.replay(transaction);
    memory_.remember_history(transaction);
    origin_.next_seq = transaction.last_seq() + 1;
    origin_.last_seq = transaction.merged ? 0 : transaction.first_seq;
    origin_.last_hash = static_cast<uint32_t>(transaction.hash);
    tally_.is_in_doubt = false;
  }

 private:
  void pass_over(const StreamTransaction& transaction) {
    if (transaction.last_seq() >= origin_.next_seq) refuse_history(transaction);
    const HistoryId known = memory_.history_at(transaction.last_seq());
    if (known && transaction.history && known != transaction.history) refuse_history(transaction);
    // Where the view or the stream has no positions, only the view's last transaction can be compared.
    const bool overlaps_last = origin_.last_seq != 0 && transaction.last_seq() >= origin_.last_seq;
    const bool differs =
        transaction.first_seq == origin_.last_seq
            ? static_cast<uint32_t>(transaction.hash) != origin_.last_hash
            : transaction.prior_history.has_value() || transaction.first_seq < origin_.last_seq;
    if (overlaps_last && differs) refuse_history(transaction);
    tally_.passed_over += transaction.count;
    tally_.is_in_doubt = transaction.history && !known && transaction.last_seq() + 1 < origin_.next_seq;
  }

  [[noreturn]] static void refuse_history(const StreamTransaction& transaction) {
    throw StreamError{
        transaction.stream, transaction.first_line,
        "the view has other records under these numbers; scan against all that it has imported, "
        "or import a whole scan or export --merged"};
  }

  Importer& importer_;
  ImportMemory& memory_;
  Origin& origin_;
  ImportTally& tally_;
};

class Import {
 public:
  Import(Store& store, const ImportRequest& request, Observer& observer)
      : store_{store}, request_{request}, observer_{observer} {
    if (!request.origin.empty())
      location_ =
          is_url(request.origin) ? open_storage(request.origin)->location() : resolved_path(request.origin);
    if (location_.starts_with('/') && !status_if_exists(location_))
      observer.note(concat(location_, ": the origin is not there, so its files cannot be read yet"));
  }

  void add(StreamTransaction transaction) {
    constexpr uint64_t records_per_commit = 100'000;
    if (transaction.merged) commit();
    records_ += transaction.count + 10;
    waiting_.push_back(std::move(transaction));
    if (records_ >= records_per_commit || waiting_.back().merged) commit();
  }

  /// Commits the transactions that wait, up to the first that is refused.
  void commit() {
    const std::vector<StreamTransaction> batch = std::exchange(waiting_, {});
    records_ = 0;
    if (batch.empty()) return;
    Writer writer{store_};
    size_t good = 0;
    try {
      commit(writer, batch, good);
    } catch (const StreamError&) {
      if (good > 0) commit(writer, std::span{batch}.first(good), good);
      throw;
    }
  }

  /// For a stream without a record, which is also what a command that failed leaves in a pipe.
  void take_nothing() {
    const std::vector<Origin> origins = store_.read(all_origins);
    const Origin* known = find_origin(origins);
    if (known == nullptr) throw Error{"the stream is empty, and a first import needs a whole tree"};
    if (!location_.empty() && location_ != known->location)
      throw Error{"the stream is empty, so the prefix keeps its origin; import a whole tree"};
    if (!request_.quiet) observer_.note("the stream is empty, so nothing is imported");
  }

  void report_passed_over() {
    if (tally_.is_in_doubt) {
      observer_.skipped("",
                        "the stream ends before the view's last record, and may be of another history; "
                        "it is passed over, and a merged stream would replace the tree");
    } else if (tally_.passed_over > 0 && !request_.quiet) {
      observer_.note(concat("passed over ", counted(tally_.passed_over, "record"),
                            " that the view has imported before"));
    }
  }

  /// Not left to the end, since a stream that is followed has none.
  void report_conflicts() {
    if (std::exchange(tally_.follows_rollback, false))
      observer_.note(
          "a rollback has undone earlier imports; a merged stream makes the tree equal to its origin");
    const SparedEntries spared = std::exchange(tally_.spared, {});
    if (spared.count == 0) return;
    observer_.note(
        concat(spared.first_path, ": stays as it was packed into the view",
               spared.count > 1 ? concat("; the stream meets packed files ", spared.count, " times") : ""));
  }

 private:
  void commit(Writer& writer, std::span<const StreamTransaction> batch, size_t& good) {
    ImportTally tally;
    writer.commit("import", [&](Transaction& transaction) {
      tally = tally_;
      build(transaction, batch, good, tally);
    });
    tally_ = tally;
    report_conflicts();
  }

  void build(Transaction& transaction, std::span<const StreamTransaction> batch, size_t& good,
             ImportTally& tally) {
    const StreamTransaction& first = batch.front();
    const std::vector<Origin> origins = all_origins(transaction.bundle());
    const Origin* known = find_origin(origins);
    bool is_new = known == nullptr || first.merged;
    if (known != nullptr) {
      Importer earlier{transaction, *known, origins};
      if (first.merged && is_imported(earlier, *known, first)) {
        tally.passed_over += first.count;
        return;
      }
      // Passing over the records would leave out what the user has removed or undone.
      const bool is_undone = !first.merged && was_rolled_back(transaction.bundle(), request_.prefix);
      is_new |= first.first_seq == 1 && known->next_seq > 1 &&
                (is_undone || !earlier.claims().has_own_beneath(request_.prefix));
      tally.follows_rollback |= is_undone && !is_new;
    }
    Origin origin =
        is_new ? Origin{{origins.size() + 1}, request_.prefix, known != nullptr ? known->location : ""}
               : *known;
    if (!location_.empty()) origin.location = location_;
    Importer importer{transaction, origin, origins};
    if (is_new && known != nullptr) importer.remove_earlier_tree();
    ImportProgress progress{importer, origin, tally};
    for (good = 0; good < batch.size(); ++good) progress.add(batch[good]);
    importer.claims().memory().flush();
    if (is_new || origin.next_seq != known->next_seq || origin.location != known->location)
      transaction.add(origin);
    if (tally.spared.count == 0) tally.spared.first_path = importer.spared().first_path;
    tally.spared.count += importer.spared().count;
  }

  bool is_imported(Importer& earlier, const Origin& origin, const StreamTransaction& merged) const {
    return origin.next_seq == merged.last_seq() + 1 && origin.last_seq == 0 &&
           origin.last_hash == static_cast<uint32_t>(merged.hash) &&
           (location_.empty() || location_ == origin.location) &&
           earlier.claims().memory().history_at(merged.last_seq()) == merged.history && earlier.holds(merged);
  }

  /// The newest origin of the prefix. Older ones serve older versions.
  const Origin* find_origin(const std::vector<Origin>& origins) const {
    const auto found = std::find_if(origins.rbegin(), origins.rend(),
                                    [&](const Origin& origin) { return origin.prefix == request_.prefix; });
    if (found == origins.rend()) {
      if (location_.empty()) throw UsageError{"the first import under a prefix needs --origin"};
      return nullptr;
    }
    if (!location_.empty() && found->location != location_ && !request_.force) {
      throw Error{"this prefix was imported from ", found->location,
                  "; choose another, or give --force if the origin has moved"};
    }
    return &*found;
  }

  Store& store_;
  const ImportRequest& request_;
  Observer& observer_;
  std::string location_;
  std::vector<StreamTransaction> waiting_;
  uint64_t records_ = 0;
  ImportTally tally_;
};

}  // namespace

void import_stream(Store& store, File input, const ImportRequest& request, Observer& observer) {
  Import import{store, request, observer};
  RecordReader reader{std::move(input), request.threads};
  try {
    reader.read([&](StreamTransaction transaction) { import.add(std::move(transaction)); },
                [&] { import.commit(); });
  } catch (const StreamError&) {
    import.commit();
    throw;
  }
  if (!reader.had_records()) return import.take_nothing();
  import.commit();
  import.report_passed_over();
}

}  // namespace sf
