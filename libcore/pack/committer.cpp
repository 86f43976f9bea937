#include "pack/committer.hpp"

#include "commit/tags.hpp"
#include "pack/numbered_name.hpp"
#include "pack/rival_changes.hpp"
#include "pack/sources.hpp"

namespace sf {

void Committer::start(NewData data, SpillBuffer changes) {
  if (running_.valid()) running_.get();
  running_ =
      std::async(std::launch::async, [this, data = std::move(data), changes = std::move(changes)]() mutable {
        const SpillBuffer released_when_done = std::move(changes);
        commit(data, released_when_done, nullptr);
      });
}

PackReport Committer::finish(const NewData& data, const SpillBuffer& changes, const Last& last) {
  if (running_.valid()) running_.get();
  // A source that cannot be removed is a failure too, and comes after its commit.
  const bool removes_first = request_.remove_source && !request_.tag.empty();
  commit(data, changes, removes_first ? nullptr : &last);
  if (removes_first) commit({}, {}, &last);
  return report_;
}

void Committer::commit(const NewData& data, const SpillBuffer& changes, const Last* last) {
  // A crash may orphan an aggregate. It must never leave a record that points at nothing.
  data.wait();
  const NewData committed_before;
  const NewData* unnumbered = &data;
  SpillBuffer::RecordReader rest = changes.records();
  do {
    Outcome outcome;
    SpillBuffer::RecordReader reader = rest;
    writer_.commit("pack", [&](Transaction& transaction) {
      outcome = {.counts = report_};
      reader = rest;
      TreeEditor tree{transaction};
      numbering_.begin(transaction, *unnumbered);
      for (uint64_t count = 0; count < request_.names_per_commit && !reader.done(); ++count)
        apply(tree, *reader.next(), true, outcome);
      if (last != nullptr && reader.done()) end_run(tree, *last, outcome);
      if (outcome.root) {
        const std::optional<Entry> current = find_root(transaction.bundle(), end_of_time);
        keep_volume_stamp(current, *outcome.root);
        if (!current || request_.existing != Existing::skip) tree.set_root(*outcome.root);
      }
      if (request_.before_commit) request_.before_commit();
      outcome.counts.txn = transaction.empty() ? transaction.id() - 1 : transaction.id();
    });
    rest = reader;
    unnumbered = &committed_before;
    conclude(outcome);
  } while (!rest.done());
}

void Committer::end_run(TreeEditor& tree, const Last& last, Outcome& outcome) {
  for (SpillBuffer::RecordReader links = early_links_.records(); const auto link = links.next();)
    apply(tree, *link, false, outcome);
  for (const std::string& link : std::exchange(outcome.early_links, {})) apply(tree, link, false, outcome);
  for (SpillBuffer::RecordReader paths = last.vanished.records(); const auto path = paths.next();) {
    const std::optional<Entry> entry = tree.find(*path);
    if (!entry || entry->born > base_ || (entry->is_directory() && tree.has_children(*path))) continue;
    tree.remove(*entry);
    count(outcome, Action::remove, *path);
  }
  if (request_.tag.empty()) return;
  check_still_as_packed(tree, last, outcome);
  if (last.has_failed || outcome.counts.failed > 0) return;
  Transaction& transaction = tree.transaction();
  const bool tags_itself = !transaction.empty() || transaction.id() == TxnId{1};
  set_tag(transaction, request_.tag, tags_itself ? transaction.id() : transaction.id() - 1, request_.force);
}

// A tag says that its version has the sources, so no other writer may have undone a part of this run.
void Committer::check_still_as_packed(TreeEditor& tree, const Last& last, Outcome& outcome) {
  const RivalChanges changes{writer_, tree.transaction().bundle(), base_};
  if (changes.empty()) return;
  for (const SpillBuffer* paths : {&last.unchanged, &std::as_const(committed_paths_)}) {
    for (SpillBuffer::RecordReader reader = paths->records(); const auto path = reader.next();) {
      if (!changes.contains(*path)) continue;
      if (const std::optional<Entry> now = tree.find(*path);
          now && (now->born <= base_ || is_from_this_run(tree, *now)))
        continue;
      outcome.failures.emplace_back(*path, "was changed by another writer during this run; run it again");
      ++outcome.counts.failed;
      return;
    }
  }
}

void Committer::count(Outcome& outcome, Action action, std::string_view path) const {
  PackReport& counts = outcome.counts;
  ++(action == Action::add ? counts.added : action == Action::update ? counts.updated : counts.deleted);
  const std::string_view word = action == Action::add      ? "add"
                                : action == Action::update ? "update"
                                                           : "delete";
  if (request_.dry_run) outcome.actions.add_record(encode(word, path));
}

void Committer::conclude(Outcome& outcome) {
  for (SpillBuffer::RecordReader actions = outcome.actions.records(); const auto record = actions.next();) {
    Decoder action{*record};
    const auto word = action.next<std::string_view>();
    request_.dry_run(word, action.next<std::string_view>());
  }
  report_ = outcome.counts;
  for (SpillBuffer::RecordReader paths = outcome.paths.records(); const auto path = paths.next();)
    committed_paths_.add_record(*path);
  for (const auto& [path, cause] : outcome.failures) observer_.skipped(path, cause);
  for (const std::string& link : outcome.early_links) early_links_.add_record(link);
  for (SpillBuffer::RecordReader sources = outcome.stored_sources.records();
       const auto record = sources.next();) {
    std::string path;
    SourceState state;
    Decoder{*record}(path, state);
    try {
      remover_.remove(path, state);
      removed_.add(path);
    } catch (const Error&) {
      observer_.failed(path, std::current_exception());
      ++report_.failed;
    }
  }
}

void Committer::apply(TreeEditor& tree, std::string_view encoded, bool links_may_wait, Outcome& outcome) {
  Decoder{encoded}(change_);
  if (change_.entry.path.empty()) return void(outcome.root = change_.entry);
  const bool is_link = !change_.link_to.empty();
  if (const auto early = is_superseded_.find(change_.entry.path); early != is_superseded_.end()) {
    if (!links_may_wait && early->second) return;
    early->second = links_may_wait;
  }
  if (is_link && links_may_wait && change_.source.empty() && !change_.link_has_content &&
      (change_.link_waits || !tree.find(change_.link_to))) {
    is_superseded_[change_.entry.path] = false;
    outcome.early_links.emplace_back(encoded);
    return;
  }
  try {
    const bool stored = is_link ? apply_link(tree, change_, outcome) : apply_entry(tree, change_, outcome);
    if (!request_.tag.empty()) outcome.paths.add_record(change_.entry.path);
    if (stored && request_.remove_source && !request_.dry_run && !change_.source.empty() &&
        !change_.entry.is_directory()) {
      outcome.stored_sources.add_record(encode(change_.source, change_.state));
    }
  } catch (const PathError& error) {
    outcome.failures.emplace_back(change_.source.empty() ? change_.entry.path : change_.source, error.what());
    ++outcome.counts.failed;
  }
}

bool Committer::is_from_this_run(TreeEditor& tree, const Entry& entry) const {
  return entry.born == tree.transaction().id() || writer_.made(entry.born);
}

bool Committer::may_replace(TreeEditor& tree, const Entry& current, bool same_content) {
  // Within a run the last of a name wins, unless the source of the first is gone or both are to be kept.
  const bool keeps_first =
      !current.is_directory() && (request_.remove_source || request_.existing == Existing::rename);
  if (request_.existing == Existing::replace || (is_from_this_run(tree, current) && !keeps_first))
    return true;
  if (request_.existing != Existing::skip && !same_content) {
    throw PathError{"the store has other content as ", current.path, "; --existing replace overwrites it",
                    request_.existing == Existing::fail ? ", and --existing rename keeps both" : ""};
  }
  return request_.existing != Existing::skip;
}

// Of two packs of one file, the one that read it first may commit last. It must not undo the other's work.
bool Committer::is_overtaken(TreeEditor& tree, const Entry& current, const PendingChange& change) const {
  if (current.born <= base_ || is_from_this_run(tree, current) || change.source.empty() ||
      change.entry.is_directory())
    return false;
  struct stat now{};
  const bool is_there = ::lstat(change.source.c_str(), &now) == 0;
  if (is_there && SourceState::of(now).is_same_as(change.state, {.has_own_metadata = false})) return false;
  if (is_there && current.size == SourceState::of(now).size && current.mtime == SourceState::of(now).mtime)
    return true;
  throw PathError{"changed after it was read, and another writer has stored ", current.path, " since"};
}

// Only a run that --delete has guarded knows that the volume is not just away.
void Committer::keep_volume_stamp(const std::optional<Entry>& current, Entry& entry) const {
  if (current && current->volume_stamp() != 0 && entry.is_directory() && !request_.delete_missing)
    entry.stamp = current->stamp;
}

std::optional<Entry> Committer::find_place(TreeEditor& tree, Entry& entry,
                                           const std::function<bool(const Entry&)>& is_same) {
  std::optional<Entry> current = tree.find(entry.path);
  if (request_.existing != Existing::rename) return current;
  if (entry.is_directory()) {
    if (!current || current->is_directory()) return current;
    // What the directory holds needs its name, so the file gives way.
    tree.move(*current, find_numbered_name(tree.transaction().bundle(), entry.path));
    return std::nullopt;
  }
  const std::string own_path = entry.path;
  if (current && !is_same(*current)) {
    entry.path = find_numbered_name(tree.transaction().bundle(), own_path, is_same);
    current = tree.find(entry.path);
  }
  if (entry.path != own_path || numbered_.find(own_path)) numbered_.set(own_path, entry.path);
  return current;
}

void Committer::clear_for_mirror(TreeEditor& tree, const Entry& current, Outcome& outcome) const {
  if (!current.is_directory() || !request_.delete_missing) return;
  tree.remove_beneath(current.path, [&](const Entry& below) {
    if (is_excluded(request_, below.path) || (below.is_directory() && tree.has_children(below.path)))
      return false;
    count(outcome, Action::remove, below.path);
    return true;
  });
}

bool Committer::apply_entry(TreeEditor& tree, PendingChange& change, Outcome& outcome) {
  Entry& entry = change.entry;
  const auto is_same = [&](const Entry& stored) {
    return entry.is_file() ? numbering_.has_content(stored, entry.size, change.extents)
                           : same_content(stored, entry);
  };
  const std::optional<Entry> current = find_place(tree, entry, is_same);
  keep_volume_stamp(current, entry);
  if (!current) {
    numbering_.attach(entry, change.extents);
    tree.create(entry);
    count(outcome, Action::add, entry.path);
    return true;
  }
  const bool same = is_same(*current);
  if (!may_replace(tree, *current, same) || (!same && is_overtaken(tree, *current, change))) {
    ++outcome.counts.unchanged;
    return false;
  }
  if (same) {
    entry.chunk = current->chunk;
    entry.extents = current->extents;
    // Only a file's stamp saves a later run much work, and a linked node's tells that its names still belong
    // together.
    const bool stamp_matters =
        entry.is_directory() ? entry.volume_stamp() != current->volume_stamp() : entry.stamp != 0;
    if (same_state(*current, entry) && !change.must_unlink &&
        (!stamp_matters || entry.stamp == current->stamp)) {
      ++outcome.counts.unchanged;
      return true;
    }
  } else {
    clear_for_mirror(tree, *current, outcome);
    numbering_.attach(entry, change.extents);
  }
  const bool was_implied = current->is_directory() && is_from_this_run(tree, *current);
  tree.put(current, entry);
  count(outcome, was_implied ? Action::add : Action::update, entry.path);
  return true;
}

bool Committer::apply_link(TreeEditor& tree, PendingChange& change, Outcome& outcome) {
  Entry& entry = change.entry;
  change.link_to = numbered_.find(change.link_to).value_or(change.link_to);
  std::optional<Entry> target = tree.find(change.link_to);
  if (!target && change.link_has_content) return apply_entry(tree, change, outcome);
  if (!target) throw PathError{"is a hard link to ", change.link_to, ", which was not packed"};
  if (target->is_directory()) throw PathError{"is a hard link to a directory"};
  // Without a stamp, only a first name that this run wrote is proof enough to remove the source.
  const bool is_vouched_for = (target->stamp == 0 && is_from_this_run(tree, *target)) ||
                              (entry.stamp == 0 ? !request_.remove_source : target->stamp == entry.stamp);
  const bool is_same_file = target->size == entry.size && target->mtime == entry.mtime && is_vouched_for;
  if (!change.source.empty() && !is_same_file)
    throw PathError{"is a hard link to ", change.link_to, ", which was not packed as it is now"};
  if (change.link_has_content && !numbering_.has_content(*target, entry.size, change.extents) &&
      may_replace(tree, *target, false)) {
    numbering_.attach(entry, change.extents);
    tree.update(*target, entry);
    target = tree.find(change.link_to);
  }
  const std::optional<Entry> current =
      find_place(tree, entry, [&](const Entry& stored) { return same_content(stored, *target); });
  const bool is_linked = current && current->id == target->id;
  if (is_linked || (current && !may_replace(tree, *current, same_content(*current, *target)))) {
    ++outcome.counts.unchanged;
    return is_linked;
  }
  if (current) {
    clear_for_mirror(tree, *current, outcome);
    tree.remove(*current);
  }
  count(outcome, current ? Action::update : Action::add, entry.path);
  tree.link(*target, entry.path);
  return true;
}

}  // namespace sf
