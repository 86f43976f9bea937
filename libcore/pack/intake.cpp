#include "pack/intake.hpp"

#include <unistd.h>

#include "base/limits.hpp"
#include "bundle/catalog.hpp"

namespace sf {
namespace {

constexpr uint64_t bytes_per_commit = GiB;

/// It holds the changes of one commit, unless their paths are long.
SpillBuffer buffer_for_changes() {
  return SpillBuffer{affordable_room(24 * MiB)};
}

}  // namespace

Intake::Intake(Writer& writer, const PackRequest& request, RemovedSources& removed, Observer& observer)
    : request_{request},
      removed_{removed},
      observer_{observer},
      // Rows that a compaction has expired meanwhile only make this run read more.
      base_{Version{writer.store()}.as_far_as_kept()},
      changes_{buffer_for_changes()},
      pool_{request.threads, WorkerPool::Caller::busy},
      pipeline_{std::make_unique<Pipeline>(writer.store(), writer.is_rehearsal() ? nullptr : &writer, pool_,
                                           request.content, request.remove_source,
                                           [this](PackItem& item) { receive(item); })},
      committer_{writer, base_.txn(), request, removed, observer} {}

const Entry* Intake::previous(const std::string& path) {
  return base_.txn() ? stored_.seek(path) : nullptr;
}

bool Intake::is_damaged(const Entry& file) {
  LostChunks& lost = pipeline_->placer().lost();
  if (file.chunk || file.extents) lost.look_at_aggregates();
  try {
    return !lost.empty() && base_.read([&](Bundle& bundle) {
      return std::ranges::any_of(find_extents(bundle, file),
                                 [&](const Extent& extent) { return lost.contains(extent.chunk); });
    });
  } catch (const MissingError&) {
    // Another writer has replaced the file, and a compaction has forgotten this version.
    return true;
  }
}

// Packing heals a file only under its own path, where the damaged version may be an earlier one.
void Intake::prefer_damaged_version(PackItem& item) {
  if (pipeline_->placer().lost().empty()) return;
  const Entry& file = item.change.entry;
  std::vector<Entry> versions;
  base_.read([&](Bundle& bundle) {
    scan_versions_at(bundle, file.path, [&](const NodeVersion& version) {
      if (version.entry.size == file.size && !version.entry.attributes.origin)
        versions.push_back(version.entry);
    });
  });
  for (const Entry& version : versions) {
    if (is_damaged(version)) item.previous = StoredContent::of(version);
  }
}

void Intake::claim(const std::string& path, std::string_view source) {
  if (!claims_) return;
  const std::optional<std::string> earlier = claims_->find(path);
  if (earlier && *earlier != source)
    throw PathError{"another source of this run is already stored as ", path};
  if (!earlier) claims_->set(path, source);
}

void Intake::add(PackItem&& item, const Entry* previous, const Produce& produce) {
  if (previous != nullptr && !previous->attributes.origin) item.previous = StoredContent::of(*previous);
  prefer_damaged_version(item);
  if (previous != nullptr && item.change.link_to.empty()) item.change.must_unlink = !try_keep_node(*previous);
  // A dry run need not read a new file, unless the reading could decide what becomes of it.
  if (request_.dry_run && previous == nullptr && item.source.directory && !request_.remove_source &&
      request_.existing != Existing::rename && ::access(item.source.path().c_str(), R_OK) == 0)
    item.source = {};
  if (produce) {
    pipeline_->add_streamed(std::move(item), produce);
  } else {
    pipeline_->add(std::move(item));
  }
}

void Intake::unchanged(const Entry& entry) {
  ++report_.unchanged;
  if (!request_.tag.empty()) unchanged_.add_record(entry.path);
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
    encoded_.clear();
    Encoder{encoded_}(change);
    changes_.add_record(encoded_);
    ++change_count_;
  }
  if (holding_ ||
      (change_count_ < request_.names_per_commit && pipeline_->placer().bytes_written() < bytes_per_commit))
    return;
  change_count_ = 0;
  NewData data = pipeline_->placer().cut();
  committer_.start(std::move(data), std::exchange(changes_, buffer_for_changes()));
}

void Intake::spared(std::string_view path) {
  for (std::string above{parent_of(path)}; !above.empty() && !spared_directories_.find(above);
       above = parent_of(above))
    spared_directories_.set(above, "");
}

void Intake::protect_from_delete(const std::string& path) {
  if (!request_.delete_missing) return;
  (protected_ ? *protected_ : protected_.emplace()).set(path, "");
  spared(path);
}

// One operand's walk misses the files of another whose names lie within its own.
bool Intake::may_delete(const std::string& path) {
  if ((claims_ && claims_->find(path)) || spared_directories_.find(path)) return false;
  for (std::string above = path; protected_; above = parent_of(above)) {
    if (protected_->find(above)) return false;
    if (above.empty()) break;
  }
  return true;
}

PackReport Intake::finish() {
  pipeline_->drain();
  // Deepest first, so that a directory is empty when its turn comes, unless something in it was spared.
  SpillBuffer doomed;
  while (const auto path = vanished_.next()) {
    if (may_delete(std::string{*path})) doomed.add_record(*path);
  }
  const NewData data = pipeline_->placer().cut();
  const ContentReport content = pipeline_->placer().report();
  // Freeing a pipeline that has been full takes time, which passes unnoticed beside the last commit.
  std::future<void> freeing;
  if (content.bytes_read >= 16 * MiB) freeing = std::async([&] { pipeline_.reset(); });
  PackReport report = committer_.finish(data, changes_, {doomed, unchanged_, report_.failed > 0});
  report.unchanged += report_.unchanged;
  report.failed += report_.failed;
  if (request_.dry_run) report.txn = {};
  if (!request_.tag.empty() && report.failed > 0)
    observer_.note(concat("the tag ", request_.tag, " is not set, since not all was packed"));
  report.content = content;
  return report;
}

}  // namespace sf
