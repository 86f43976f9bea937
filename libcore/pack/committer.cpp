#include "pack/committer.hpp"

#include "pack/numbered_name.hpp"
#include "pack/sources.hpp"

namespace sf {

void Committer::start(NewData data, SpillBuffer changes) {
  if (running_.valid()) running_.get();
  running_ =
      std::async(std::launch::async, [this, data = std::move(data), changes = std::move(changes)]() mutable {
        const SpillBuffer released_when_done = std::move(changes);
        commit(data, released_when_done, {});
      });
}

PackReport Committer::finish(const NewData& data, const SpillBuffer& changes, const Last& last) {
  if (running_.valid()) running_.get();
  // A source that cannot be removed is a failure too, and comes after its commit.
  const bool removes_first = request_.remove_source && !request_.tag.empty();
  commit(data, changes, removes_first ? Last{} : last);
  if (removes_first) commit({}, {}, last);
  return report_;
}

void Committer::commit(const NewData& data, const SpillBuffer& changes, const Last& last) {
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
      if (last && reader.done()) {
        for (SpillBuffer::RecordReader links = early_links_.records(); const auto link = links.next();)
          apply(tree, *link, false, outcome);
        for (const std::string& link : std::exchange(outcome.early_links, {}))
          apply(tree, link, false, outcome);
        last(tree, outcome.counts);
      }
      if (outcome.root) {
        const std::optional<Entry> current = find_root(transaction.bundle(), end_of_time);
        keep_volume_stamp(current, *outcome.root);
        if (!current || request_.existing != Existing::skip) tree.set_root(*outcome.root);
      }
      outcome.counts.txn = transaction.empty() ? transaction.id() - 1 : transaction.id();
    });
    rest = reader;
    unnumbered = &committed_before;
    conclude(outcome);
  } while (!rest.done());
}

void Committer::conclude(Outcome& outcome) {
  report_ = outcome.counts;
  for (const auto& [path, cause] : outcome.failures) observer_.skipped(path, cause);
  for (const std::string& link : outcome.early_links) early_links_.add_record(link);
  for (SpillBuffer::RecordReader sources = outcome.stored_sources.records();
       const auto record = sources.next();) {
    std::string path;
    SourceState state;
    Decoder{*record}(path, state);
    try {
      remover_.remove(path, state);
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
    const bool stored =
        is_link ? apply_link(tree, change_, outcome.counts) : apply_entry(tree, change_, outcome.counts);
    if (stored && request_.remove_source && !change_.source.empty() && !change_.entry.is_directory()) {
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
    tree.move(*current,
              find_numbered_name(tree.transaction().bundle(), end_of_time, entry.path, [](const Entry&) {
                return false;
              }).path);
    return std::nullopt;
  }
  const std::string own_path = entry.path;
  if (current && !is_same(*current)) {
    entry.path = find_numbered_name(tree.transaction().bundle(), end_of_time, own_path, is_same).path;
    current = tree.find(entry.path);
  }
  if (entry.path != own_path || numbered_.find(own_path)) numbered_.set(own_path, entry.path);
  return current;
}

void Committer::clear_for_mirror(TreeEditor& tree, const Entry& current) const {
  if (!current.is_directory() || !request_.delete_missing) return;
  tree.remove_beneath(current.path, [&](const Entry& below) { return !is_excluded(request_, below.path); });
}

bool Committer::apply_entry(TreeEditor& tree, PendingChange& change, PackReport& counts) {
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
    ++counts.added;
    return true;
  }
  const bool same = is_same(*current);
  if (!may_replace(tree, *current, same)) {
    ++counts.unchanged;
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
      ++counts.unchanged;
      return true;
    }
  } else {
    clear_for_mirror(tree, *current);
    numbering_.attach(entry, change.extents);
  }
  const bool was_implied = current->is_directory() && is_from_this_run(tree, *current);
  tree.put(current, entry);
  ++(was_implied ? counts.added : counts.updated);
  return true;
}

bool Committer::apply_link(TreeEditor& tree, PendingChange& change, PackReport& counts) {
  Entry& entry = change.entry;
  change.link_to = numbered_.find(change.link_to).value_or(change.link_to);
  std::optional<Entry> target = tree.find(change.link_to);
  if (!target && change.link_has_content) return apply_entry(tree, change, counts);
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
    ++counts.unchanged;
    return is_linked;
  }
  if (current) {
    clear_for_mirror(tree, *current);
    tree.remove(*current);
  }
  ++(current ? counts.updated : counts.added);
  tree.link(*target, entry.path);
  return true;
}

}  // namespace sf
