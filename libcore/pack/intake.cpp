#include "pack/intake.hpp"

#include "bundle/catalog.hpp"
#include "commit/tags.hpp"
#include "pack/numbered_name.hpp"

namespace sf {
namespace {

constexpr size_t changes_in_memory = 12 * MiB;
constexpr uint64_t bytes_per_commit = GiB;

}  // namespace

Intake::Intake(Store& store, Writer* writer, const PackRequest& request, Observer& observer)
    : writer_{writer},
      request_{request},
      observer_{observer},
      // Rows that a compaction has expired meanwhile only make this run read more.
      base_{Version{store}.as_far_as_kept()},

      changes_{changes_in_memory},
      pool_{request.threads},
      pipeline_{store,
                writer,
                pool_,
                request.content,
                request.remove_source,
                [this](PackItem& item) { receive(item); }} {
  if (writer != nullptr) committer_.emplace(*writer, request, observer);
}

const Entry* Intake::previous(const std::string& path) {
  return base_.txn() ? stored_.seek(path) : nullptr;
}

bool Intake::is_damaged(const Entry& file) {
  LostChunks& lost = pipeline_.placer().lost();
  if (file.chunk || file.extents) lost.look_at_aggregates();
  return !lost.empty() && base_.store().read([&](Bundle& bundle) {
    return std::ranges::any_of(find_extents(bundle, file),
                               [&](const Extent& extent) { return lost.contains(extent.chunk); });
  });
}

void Intake::claim(const std::string& path, std::string_view source) {
  if (!claims_) return;
  const std::optional<std::string> earlier = claims_->find(path);
  if (earlier && *earlier != source)
    throw PathError{"another source of this run is already stored as ", path};
  if (!earlier) claims_->set(path, source);
}

void Intake::add(PackItem item, const Entry* previous, const Produce& produce) {
  if (previous != nullptr && !previous->attributes.origin) item.previous = StoredContent::of(*previous);
  if (previous != nullptr && item.change.link_to.empty())
    item.change.must_unlink = is_kept_by_another(*previous);
  // A dry run need not read what is new.
  const bool reads = writer_ != nullptr || previous != nullptr;
  if (!reads) item.source = {};
  if (reads && produce) {
    pipeline_.add_streamed(std::move(item), produce);
  } else {
    pipeline_.add(std::move(item));
  }
}

void Intake::unchanged(const Entry& entry) {
  ++report_.unchanged;
  observer_.advance(1, entry.size);
}

void Intake::keep_existing(const Entry& stored, const Entry& source) {
  if (!is_damaged(stored)) return unchanged(source);
  failed(stored.path, std::make_exception_ptr(DamageError{
                          "its data in the store is damaged or missing, and --existing skip leaves it so"}));
}

void Intake::failed(std::string_view path, const std::exception_ptr& error) {
  ++report_.failed;
  observer_.failed(path, error);
}

void Intake::receive(PackItem& item) {
  const PendingChange& change = item.change;
  if (item.error) return failed(change.source.empty() ? change.entry.path : change.source, item.error);
  if (item.is_being_written) {
    // With --min-age, files that are left for later are the rule.
    if (!request_.min_age_seconds)
      observer_.note(concat(change.source, ": is open for writing, and is left for a later run"));
    return;
  }
  if (!item.continues) {
    observer_.advance(1, change.entry.size);
    if (writer_ == nullptr) return preview(change);
    encoded_.clear();
    Encoder{encoded_}(change);
    changes_.add_record(encoded_);
    ++change_count_;
  }
  if (!committer_ || holding_ ||
      (change_count_ < request_.names_per_commit && pipeline_.placer().bytes_written() < bytes_per_commit))
    return;
  change_count_ = 0;
  NewData data = pipeline_.placer().cut();
  committer_->start(std::move(data), std::exchange(changes_, SpillBuffer{changes_in_memory}));
}

void Intake::preview(const PendingChange& change) {
  if (change.entry.path.empty()) return;
  Entry entry = change.entry;
  const std::optional<Entry> current = base_.find(entry.path);
  if (!current) {
    ++report_.added;
    return request_.dry_run("add", entry.path);
  }
  entry.chunk = current->chunk;
  entry.extents = current->extents;
  const std::optional<Entry> target = change.link_to.empty() ? std::nullopt : base_.find(change.link_to);
  const bool same = target ? same_content(*current, *target)
                           : same_content(*current, entry) && base_.read([&](Bundle& bundle) {
                               return find_extents(bundle, *current);
                             }) == change.extents;
  if (same && (target ? target->id == current->id : same_state(*current, entry))) {
    ++report_.unchanged;
  } else if (!same && request_.existing == Existing::rename && !entry.is_directory()) {
    const NumberedName name = base_.read([&](Bundle& bundle) {
      return find_numbered_name(bundle, base_.txn(), entry.path, [&](const Entry& other) {
        return other.size == entry.size && find_extents(bundle, other) == change.extents;
      });
    });
    ++(name.is_taken ? report_.unchanged : report_.added);
    if (!name.is_taken) request_.dry_run("add", name.path);
  } else if (!same && request_.existing == Existing::fail) {
    failed(entry.path, std::make_exception_ptr(PathError{"the store has other content under this name"}));
  } else {
    ++report_.updated;
    request_.dry_run("update", entry.path);
  }
}

void Intake::spared(std::string_view path) {
  for (std::string above{parent_of(path)}; !above.empty() && !spared_directories_.find(above);
       above = parent_of(above))
    spared_directories_.set(above, "");
}

void Intake::unreadable(const std::string& path) {
  if (!request_.delete_missing) return;
  (unreadable_ ? *unreadable_ : unreadable_.emplace()).set(path, "");
  spared(path);
}

// One operand's walk misses the files of another whose names lie within its own.
bool Intake::may_delete(const std::string& path) {
  if ((claims_ && claims_->find(path)) || spared_directories_.find(path)) return false;
  for (std::string above = path; unreadable_; above = parent_of(above)) {
    if (unreadable_->find(above)) return false;
    if (above.empty()) break;
  }
  return true;
}

PackReport Intake::finish() {
  pipeline_.drain();
  // Deepest first, so that a directory is empty when its turn comes, unless something in it was spared.
  SpillBuffer doomed;
  while (const auto path = vanished_.next()) {
    if (!may_delete(std::string{*path})) continue;
    doomed.add_record(*path);
    if (writer_ != nullptr) continue;
    request_.dry_run("delete", *path);
    ++report_.deleted;
  }
  const auto last = [&](TreeEditor& tree, PackReport& counts) {
    for (SpillBuffer::RecordReader paths = doomed.records(); const auto path = paths.next();) {
      const std::optional<Entry> entry = tree.find(*path);
      if (!entry || entry->born > base_.txn() || (entry->is_directory() && tree.has_children(*path)))
        continue;
      tree.remove(*entry);
      ++counts.deleted;
    }
    if (request_.tag.empty() || report_.failed + counts.failed > 0) return;
    Transaction& transaction = tree.transaction();
    const bool tags_itself = !transaction.empty() || transaction.id() == TxnId{1};
    set_tag(transaction, request_.tag, tags_itself ? transaction.id() : transaction.id() - 1, request_.force);
  };
  PackReport report = committer_ ? committer_->finish(pipeline_.placer().cut(), changes_, last) : report_;
  if (committer_) {
    report.unchanged += report_.unchanged;
    report.failed += report_.failed;
  }
  if (!request_.tag.empty() && report.failed > 0)
    observer_.note(concat("the tag ", request_.tag, " is not set, since not all was packed"));
  report.content = pipeline_.placer().report();
  return report;
}

}  // namespace sf
