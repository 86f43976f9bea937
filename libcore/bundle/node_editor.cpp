#include "bundle/node_editor.hpp"

#include <algorithm>

#include "bundle/catalog.hpp"
#include "bundle/expiry_sql.hpp"
#include "bundle/nodes.hpp"

// reference_weight of a row of nodes.
#define SF_NODE_WEIGHT \
  "iif(typeof(content) = 'integer', abs(content) %" SF_IN_SQL(SF_WEIGHT_MODULUS) ", 0) + 1"

#define SF_CURRENT_IN_RANGE " WHERE path >= ?1 AND path < ?2 AND +died IS NULL"

namespace sf {
namespace {

/// How many rows wait in memory to be removed or moved together.
constexpr size_t most_waiting_rows = RowBatch::page_size;

}  // namespace

void NodeEditor::apply(const NodeChange& change, TxnId txn) {
  const Entry& entry = change.entry;
  if (change.op != NodeOp::remove || (!removals_.empty() && entry.path >= removals_.back()))
    finish_removals();
  if (removals_.size() == most_waiting_rows) gather_removals();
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
  const bool fills_range =
      removals_.size() > 2 &&
      bundle_.database().value<size_t>(
          "SELECT sum(iif(born < ?3, 1, ?4)) FROM (SELECT born FROM nodes" SF_CURRENT_IN_RANGE " LIMIT ?4)",
          range.first, range.end, removals_txn_, removals_.size() + 1) == removals_.size();
  if (fills_range) {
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
  NodeRow& row = new_rows_.add();
  row.path = entry.path;
  row.born = born;
  row.died = died;
  row.attributes = attributes;
  row.size = static_cast<int64_t>(entry.size);
  if (entry.is_file() && !entry.attributes.origin) {
    row.content = static_cast<int64_t>(entry.chunk.value - entry.extents.value);
  } else {
    row.content = std::string{entry.stored_referent()};
  }
  row.seconds = entry.mtime.seconds;
  row.nanoseconds = entry.mtime.nanoseconds;
  row.id = entry.id;
  // Signed, because SQLite stores that in four bytes.
  row.stamp = static_cast<int32_t>(entry.stamp);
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
  // Within one directory, and on the way into the next, few rows of other transactions can come to lie
  // between those of a run.
  const std::string_view parent = parent_of(path);
  const bool continues = run_.count > 0 && run_.count < max_run_length && id == run_.first_id + run_.count &&
                         born == run_.born && path > run_.last_path &&
                         (parent == parent_of(run_.last_path) || parent == run_.last_path);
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
  new_rows_.add(run_);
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
  for (PathRange rest = PathRange::beneath(from); rest.first < rest.end;) move_page(from, to, txn, rest);
}

// Takes what it has moved out of `rest`.
void NodeEditor::move_page(const std::string& from, const std::string& to, TxnId txn, PathRange& rest) {
  Database& database = bundle_.database();
  std::string last;
  bool has_new_rows = false;
  size_t moved = 0;
  for (Rows rows = database.query("SELECT path, born, id, attributes, size, mtime, mtime_ns, stamp, content "
                                  "FROM nodes" SF_CURRENT_IN_RANGE " ORDER BY path LIMIT ?3",
                                  rest.first, rest.end, most_waiting_rows);
       rows.next(); ++moved) {
    NodeRow& row = new_rows_.add();
    TxnId born;
    rows.read(last, born, row.id, row.attributes, row.size, row.seconds, row.nanoseconds, row.stamp);
    constexpr int content_column = 8;
    int64_t number = 0;
    if (rows.is_integer(content_column)) {
      row.content = number = rows.integer(content_column);
    } else {
      row.content = std::string{rows.bytes(content_column)};
    }
    check_path_length(row.path.assign(to).append(last, std::min(from.size(), last.size())));
    row.born = txn;
    row.died = {};
    extend_run(row.path, row.id, txn);
    has_new_rows |= born == txn;
    if (born != txn) bundle_.state().reference_sum += reference_weight(std::abs(number));
  }
  const bool is_last_page = moved < most_waiting_rows || last < rest.first;
  const std::string end = is_last_page ? rest.end : just_after(last);
  // A row that ends in the transaction that wrote it belongs to no version.
  if (has_new_rows)
    database.run("DELETE FROM nodes" SF_CURRENT_IN_RANGE " AND +born = ?3", rest.first, end, txn);
  database.run("UPDATE OR FAIL nodes SET died = ?3" SF_CURRENT_IN_RANGE, rest.first, end, txn);
  rest.first = end;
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
  if (last_death) trim_runs(last_death);
}

void NodeEditor::trim_runs(TxnId before) {
  Database& database = bundle_.database();
  database.run(
      "DELETE FROM runs WHERE born < ?1 AND NOT EXISTS (SELECT 1 FROM nodes n WHERE n.path BETWEEN "
      "first_path AND last_path"
      " AND n.id - first_id BETWEEN 0 AND count - 1 AND (?2 OR +n.born = +runs.born))",
      before, has_lasting_runs());
// The ends of a run are names too.
#define SF_IN_RUN \
  " FROM nodes n WHERE n.path BETWEEN first_path AND last_path AND n.id - first_id BETWEEN 0 AND count - 1"
  database.run("UPDATE runs SET first_path = (SELECT min(+n.path)" SF_IN_RUN
               "), last_path = (SELECT max(+n.path)" SF_IN_RUN
               ")"
               " WHERE born < ?1 AND NOT (EXISTS (SELECT 1 FROM nodes WHERE path = first_path) AND EXISTS "
               "(SELECT 1 FROM nodes WHERE path = last_path))",
               before);
}

void NodeEditor::purge(const std::string& path) {
  flush();
  Database& database = bundle_.database();
  const auto forget = [&](const std::string& first, const auto& end) {
#define SF_PURGED " FROM nodes WHERE path >= ? AND path < ?"
    bundle_.state().reference_sum -=
        database.value<int64_t>("SELECT sum(" SF_NODE_WEIGHT ")" SF_PURGED, first, end);
    database.run("DELETE" SF_PURGED, first, end);
  };
  // Every blob sorts after every text.
  if (path.empty()) return forget(path, Blob{});
  forget(path, just_after(path));
  forget(PathRange::beneath(path).first, PathRange::beneath(path).end);
}

void NodeEditor::expire(TxnId cutoff, ExtentListId first_new_list) {
  drop_versions(cutoff);
  Database& database = bundle_.database();

#define SF_UNUSED_EXTENTS \
  " FROM extents WHERE list < ? AND list NOT IN (SELECT -content FROM nodes WHERE content < 0)"
  if (database.value<bool>("SELECT 1 FROM extents")) {
    bundle_.state().reference_sum -= database.value<int64_t>(
        "SELECT sum(chunk %" SF_IN_SQL(SF_WEIGHT_MODULUS) " + 1)" SF_UNUSED_EXTENTS, first_new_list);
    database.run("DELETE" SF_UNUSED_EXTENTS, first_new_list);
  }

  database.run("DELETE FROM attributes WHERE id NOT IN (SELECT DISTINCT attributes FROM nodes)");
  bundle_.forget_attributes();
}

}  // namespace sf
