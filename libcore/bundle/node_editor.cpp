#include "bundle/node_editor.hpp"

#include <algorithm>

#include "bundle/catalog.hpp"
#include "bundle/expiry_sql.hpp"

// reference_weight of a row of nodes.
#define SF_NODE_WEIGHT "iif(typeof(content) = 'integer', abs(content) % 65521, 0) + 1"

#define SF_CURRENT_IN_RANGE " WHERE path >= ?1 AND path < ?2 AND +died IS NULL"

namespace sf {

void NodeEditor::apply(const NodeChange& change, TxnId txn) {
  const Entry& entry = change.entry;
  constexpr size_t most_removals = 2048;
  if (change.op != NodeOp::remove || (!removals_.empty() && entry.path >= removals_.back()))
    finish_removals();
  if (removals_.size() == most_removals) gather_removals();
  switch (change.op) {
    case NodeOp::create: return insert(entry, txn);
    case NodeOp::remove: removals_txn_ = txn; return removals_.push_back(entry.path);
    case NodeOp::move:
      if (is_within(entry.path, change.from)) Decoder::malformed();
      close(change.from, txn);
      insert(entry, txn);
      if (entry.is_directory()) move_contents(change.from, entry.path, txn);
      return;
    case NodeOp::link:
      if (!change.from.empty()) {
        Entry first = entry;
        first.path = change.from;
        replace(first, txn);
      }
      return insert(entry, txn);
    case NodeOp::update:
      if (!entry.attributes.linked) return replace(entry, txn);
      flush();
      Entry renamed = entry;
      for (Entry& name : find_node(bundle_, entry.id, end_of_time)) {
        renamed.path = std::move(name.path);
        replace(renamed, txn);
      }
  }
}

// One statement does for paths that have no other entry between them, and is several times faster.
void NodeEditor::gather_removals() {
  if (removals_.empty()) return;
  const PathRange range{removals_.back(),
                        removed_range_ ? removed_range_->first : just_after(removals_.front())};
  // A row of this very transaction must be deleted instead, so it spoils the count.
  const bool fill_range =
      removals_.size() > 2 &&
      bundle_.database().value<size_t>(
          "SELECT sum(iif(born < ?3, 1, ?4)) FROM (SELECT born FROM nodes" SF_CURRENT_IN_RANGE " LIMIT ?4)",
          range.first, range.end, removals_txn_, removals_.size() + 1) == removals_.size();
  if (fill_range) {
    removed_range_ = {range.first, removed_range_.value_or(range).end};
  } else {
    close_removed_range();
    for (const std::string& path : removals_) close(path, removals_txn_);
  }
  removals_.clear();
}

void NodeEditor::close_removed_range() {
  if (const std::optional<PathRange> range = std::exchange(removed_range_, std::nullopt))
    bundle_.database().run("UPDATE nodes SET died = ?3" SF_CURRENT_IN_RANGE, range->first, range->end,
                           removals_txn_);
}

void NodeEditor::finish_removals() {
  gather_removals();
  close_removed_range();
}

void NodeEditor::insert_row(const Entry& entry, TxnId born, TxnId died) {
  const int64_t attributes = bundle_.intern(entry.attributes);
  // Signed, because SQLite stores that in four bytes.
  const auto stamp = static_cast<int32_t>(entry.stamp);
  Rows row =
      bundle_.database().query("INSERT INTO nodes VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", entry.path, born,
                               std::nullopt, attributes, entry.size, entry.chunk.value - entry.extents.value,
                               entry.mtime.seconds, entry.mtime.nanoseconds, entry.id, stamp);
  if (died) row.bind(3, died);
  if (!entry.is_file() || entry.attributes.origin) row.bind(6, Blob{entry.stored_referent()});
  row.next();
  bundle_.state().reference_sum += reference_weight(entry.chunk.value + entry.extents.value);
}

void NodeEditor::insert(const Entry& entry, TxnId born) {
  insert_row(entry, born, {});
  extend_run(entry.path, entry.id, born);
}

TxnId NodeEditor::first_whole_version_from(TxnId txn) {
  if (!tagged_) tagged_ = tagged_versions(bundle_);
  const TxnId by_horizon = std::max(txn, bundle_.state().retention.horizon);
  const auto by_tag = std::ranges::lower_bound(*tagged_, txn);
  return by_tag == tagged_->end() ? by_horizon : std::min(by_horizon, *by_tag);
}

// Only whole versions are ever compared, so all that came between two of them can share runs.
void NodeEditor::restore(const NodeVersion& version) {
  const Entry& entry = version.entry;
  insert_row(entry, entry.born, version.died);
  if (!has_lasting_runs()) return extend_run(entry.path, entry.id, entry.born);
  const TxnId born = first_whole_version_from(entry.born);
  const bool was_there = entry.path == last_restored_.entry.path && entry.id == last_restored_.entry.id &&
                         first_whole_version_from(last_restored_.died) == born;
  if (!was_there) extend_run(entry.path, entry.id, born);
  last_restored_.entry.path = entry.path;
  last_restored_.entry.id = entry.id;
  last_restored_.died = version.died;
}

void NodeEditor::extend_run(const std::string& path, NodeId id, TxnId born) {
  // Within one directory, few rows of other transactions can come to lie between those of a run.
  const bool continues = run_.count > 0 && run_.count < max_run_length && id == run_.first_id + run_.count &&
                         born == run_.born && path > run_.last_path &&
                         parent_of(path) == parent_of(run_.last_path);
  if (!continues) {
    end_run();
    run_.first_id = id;
    run_.born = born;
    run_.first_path = path;
  }
  run_.last_path = path;
  ++run_.count;
}

void NodeEditor::flush() {
  finish_removals();
  end_run();
}

void NodeEditor::end_run() {
  if (run_.count == 0) return;
  bundle_.database().run("INSERT INTO runs VALUES(?, ?, ?, ?, ?)", run_.first_id, run_.born, run_.first_path,
                         run_.last_path, run_.count);
  run_.count = 0;
}

void NodeEditor::close(const std::string& path, TxnId txn) {
  Database& database = bundle_.database();
  // Only the newest row can be current, and a path may have thousands.
  if (database.run("UPDATE nodes SET died = ?2 WHERE path = ?1 AND born = (SELECT max(born) FROM nodes WHERE "
                   "path = ?1) AND born < ?2 AND +died IS NULL",
                   path, txn) == 1)
    return;
  // A row that ends in the transaction that wrote it belongs to no version.
  const auto weight =
      database.value<int64_t>("SELECT " SF_NODE_WEIGHT " FROM nodes WHERE path = ? AND born = ?", path, txn);
  if (weight == 0)
    throw DamageError{bundle_.name(), ": the log changes ", path, ", which the bundle does not have"};
  database.run("DELETE FROM nodes WHERE path = ? AND born = ?", path, txn);
  bundle_.state().reference_sum -= weight;
}

// The node stays where its run finds it, and the end of the old row shows the change.
void NodeEditor::replace(const Entry& entry, TxnId txn) {
  close(entry.path, txn);
  insert_row(entry, txn, {});
  if (!has_lasting_runs()) extend_run(entry.path, entry.id, txn);
}

void NodeEditor::move_contents(const std::string& from, const std::string& to, TxnId txn) {
  Database& database = bundle_.database();
  // A page at a time, since SQLite sets aside all the rows that it copies within one table.
  constexpr size_t page_size = 2048;
  const PathRange range = PathRange::beneath(from);
  std::string path = to;
  bool has_new_rows = false;
  for (std::string first = range.first;;) {
    std::string last;
    for (Rows rows = database.query("SELECT path, id, born, content FROM nodes" SF_CURRENT_IN_RANGE
                                    " ORDER BY path LIMIT ?3",
                                    first, range.end, page_size);
         rows.next();) {
      NodeId id;
      TxnId born;
      rows.read(last, id, born);
      path.resize(to.size());
      check_path_length(path.append(last, std::min(from.size(), last.size())));
      extend_run(path, id, txn);
      has_new_rows |= born == txn;
      if (born != txn)
        bundle_.state().reference_sum += reference_weight(rows.is_integer(3) ? std::abs(rows.integer(3)) : 0);
    }
    if (last < first) break;
    const std::string end = just_after(last);
    database.run(
        "INSERT INTO nodes SELECT ?4 || substr(CAST(path AS BLOB), ?5), ?3, NULL, attributes, size, content, "
        "mtime, mtime_ns, id, stamp FROM nodes" SF_CURRENT_IN_RANGE,
        first, end, txn, to, from.size() + 1);
    first = end;
  }
  // A row that ends in the transaction that wrote it belongs to no version.
  if (has_new_rows)
    database.run("DELETE FROM nodes" SF_CURRENT_IN_RANGE " AND +born = ?3", range.first, range.end, txn);
  database.run("UPDATE nodes SET died = ?3" SF_CURRENT_IN_RANGE, range.first, range.end, txn);
}

void NodeEditor::drop_versions(TxnId cutoff) {
  flush();
  Database& database = bundle_.database();
  BundleState& state = bundle_.state();
  TxnId last_death;
  int64_t weight = 0;
  // The index alone tells which rows tags hold. Without the inner query, SQLite would fetch each of those.
#define SF_ON_EXPIRED_ROWS(verb)                                                           \
  (has_tags ? verb " FROM nodes WHERE (path, born) IN (SELECT path, born" SF_EXPIRABLE ")" \
            : verb " FROM nodes WHERE died <= ?1")
  const bool has_tags = database.value<bool>("SELECT 1 FROM tags");
  if (Rows row = database.query(SF_ON_EXPIRED_ROWS("SELECT max(died), sum(" SF_NODE_WEIGHT ")"), cutoff);
      row.next())
    row.read(last_death, weight);
  // The horizon rises in the same SQLite transaction, so no reader sees a version with rows missing.
  state.retention.horizon = std::max(state.retention.horizon, last_death);
  database.run(SF_ON_EXPIRED_ROWS("DELETE"), cutoff);
  state.reference_sum -= weight;
  database.run(
      "DELETE FROM runs WHERE born < ?1 AND NOT EXISTS (SELECT 1 FROM nodes n WHERE n.path BETWEEN "
      "first_path AND last_path"
      " AND n.id - first_id BETWEEN 0 AND count - 1 AND (?2 OR +n.born = +runs.born))",
      last_death, has_lasting_runs());
}

void NodeEditor::expire(TxnId cutoff, ExtentListId first_new_list) {
  drop_versions(cutoff);
  Database& database = bundle_.database();

#define SF_UNUSED_EXTENTS \
  " FROM extents WHERE list < ? AND list NOT IN (SELECT -content FROM nodes WHERE content < 0)"
  if (database.value<bool>("SELECT 1 FROM extents")) {
    bundle_.state().reference_sum -=
        database.value<int64_t>("SELECT sum(chunk % 65521 + 1)" SF_UNUSED_EXTENTS, first_new_list);
    database.run("DELETE" SF_UNUSED_EXTENTS, first_new_list);
  }

  database.run("DELETE FROM attributes WHERE id NOT IN (SELECT DISTINCT attributes FROM nodes)");
  bundle_.forget_attributes();
}

}  // namespace sf
