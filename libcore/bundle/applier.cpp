#include "bundle/applier.hpp"

#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"
#include "bundle/schema.hpp"

namespace sf {

void Applier::reset() {
  // A snapshot's rows come by path, which is random for this index. Making it afterwards is several times
  // faster.
  // What a purge has erased at the source must not stay in free pages.
  database_.script("PRAGMA secure_delete = ON; DROP INDEX IF EXISTS nodes_by_death");
  lacks_death_index_ = true;
  database_.script(bundle_reset);
  if (!bundle_.is_in_format_1())
    database_.script("DELETE FROM roots; DELETE FROM features; DELETE FROM authors");
  database_.script("PRAGMA secure_delete = OFF");
  bundle_.forget_attributes();
  bundle_.state().head = {};
  bundle_.state().reference_sum = 0;
}

void Applier::apply(const Record& record) {
  if (!std::holds_alternative<NodeChange>(record) && !std::holds_alternative<NodeVersion>(record))
    nodes_.finish_removals();
  std::visit([this](const auto& value) { carry_out(value); }, record);
}

void Applier::seal(const Digest& digest) {
  if (!txn_.id) Decoder::malformed();
  carry_out(PastTxn{txn_, digest});
}

void Applier::carry_out(const Begin& begin) {
  if (begin.txn.id != bundle_.state().head + 1 ||
      begin.previous != digest_of(bundle_, bundle_.state().head)) {
    throw DamageError{"it does not follow from transaction ", bundle_.state().head};
  }
  txn_ = begin.txn;
}

void Applier::carry_out(const End& end) {
  nodes_.flush();
  database_.clear_backlog();
  if (std::exchange(lacks_death_index_, false)) database_.script(death_index);
  if (has_redirects_) redirect_rows();
  if (has_purged_) nodes_.trim_runs(end_of_time);
  if (!purged_origins_.empty()) finish_expiry();
  for (const OriginId origin : purged_origins_) {
    if (database_.value<bool>("SELECT 1 FROM attributes WHERE origin = ?", origin)) continue;
    database_.run("DELETE FROM origins WHERE id = ?", origin);
    database_.run("DELETE FROM aliases WHERE origin = ?", origin);
  }
  if (dropped_slices_) database_.run("DELETE FROM hooks WHERE container NOT IN (SELECT first FROM slices)");
  bundle_.state().next = end.next;
  ended_ = true;
}

void Applier::carry_out(const PastTxn& past) {
  const TxnInfo& txn = past.txn;
  database_.run("INSERT INTO transactions VALUES(?, ?, ?, ?, ?, ?)", txn.id, txn.time, txn.action, txn.token,
                txn.first_seq, past.digest);
  bundle_.state().head = txn.id;
}

// Only a store in format 2 has this record and the next two, so the first of them upgrades a bundle that is
// still in format 1.
void Applier::carry_out(const Feature& feature) {
  if (feature.is_required) require_feature(feature.name, bundle_.name());
  bundle_.upgrade();
  database_.run("INSERT OR REPLACE INTO features VALUES(?, ?, ?)", feature.name, feature.is_required,
                Blob{feature.state});
}

void Applier::carry_out(const Author& author) {
  bundle_.upgrade();
  database_.run("INSERT OR REPLACE INTO authors VALUES(?, ?, ?)", author.txn, author.user, author.host);
}

void Applier::carry_out(const RootSet& set) {
  bundle_.upgrade();
  const std::string state = encode(set);
  database_.run("INSERT OR REPLACE INTO roots VALUES(?, ?)", set.root.born, Blob{state});
}

void Applier::carry_out(const Expire& expire) {
  const Expiry expiry{expire.cutoff, bundle_.state().next.extent_list};
  // One that would raise the horizon cannot wait, and neither can one that a smaller follows.
  if (put_off_ == nullptr || expire.cutoff > bundle_.state().retention.horizon) return this->expire(expiry);
  if (*put_off_ && (*put_off_)->cutoff > expire.cutoff) finish_expiry();
  *put_off_ = expiry;
}

void Applier::finish_expiry() {
  if (const auto expiry = put_off_ != nullptr ? std::exchange(*put_off_, std::nullopt) : std::nullopt)
    expire(*expiry);
}

// Not in the schema, which every tool parses as it starts.
void Applier::index_tags() {
  constexpr int few = 8;
  if (database_.value<bool>("SELECT 1 FROM tags LIMIT 1 OFFSET ?", few))
    database_.script("CREATE INDEX IF NOT EXISTS tags_by_txn ON tags(txn)");
}

void Applier::expire(Expiry expiry) {
  index_tags();
  nodes_.expire(expiry.cutoff, expiry.first_new_list);
  if (bundle_.is_in_format_1()) return;
  database_.run(
      "DELETE FROM roots WHERE born < (SELECT max(born) FROM roots WHERE born <= ?)"
      " AND NOT EXISTS (SELECT 1 FROM tags WHERE roots.born = (SELECT max(born) FROM roots WHERE born <= "
      "txn))",
      expiry.cutoff);
}

void Applier::carry_out(const ExtentsAdded& added) {
  for (const Extent& extent : added.extents) {
    database_.run("INSERT INTO extents VALUES(?, ?, ?, ?)", added.list, extent.offset, extent.length,
                  extent.chunk);
    bundle_.state().reference_sum += reference_weight(extent.chunk.value);
  }
}

void Applier::carry_out(const SliceSet& set) {
  const SliceRow& row = set.row;
  database_.run("INSERT OR REPLACE INTO slices VALUES(?, ?, ?, ?, ?, ?)", row.first, row.count, row.aggregate,
                row.offset, row.dictionary, Blob{row.table});
  // A container is only ever moved with every chunk verified, or dropped.
  database_.run("DELETE FROM damage WHERE chunk >= ? AND chunk < ?", row.first, row.first + row.count);
}

void Applier::carry_out(const HooksAdded& added) {
  for (const uint64_t key : added.keys)
    database_.run("INSERT OR IGNORE INTO hooks VALUES(?, ?)", key, added.container);
}

void Applier::carry_out(const AggregateInfo& aggregate) {
  database_.run("INSERT INTO aggregates VALUES(?, ?, ?, ?)", aggregate.id, aggregate.size, aggregate.large,
                aggregate.storage_id);
}

void Applier::carry_out(const AggregatesRetired& retired) {
  database_.run(
      "DELETE FROM damage WHERE chunk IN (SELECT chunk FROM slices CROSS JOIN damage"
      " WHERE aggregate BETWEEN ? AND ? AND chunk >= first AND chunk < first + count)",
      retired.first, retired.last);
  dropped_slices_ |=
      database_.run("DELETE FROM slices WHERE aggregate BETWEEN ? AND ?", retired.first, retired.last) > 0;
  database_.run("DELETE FROM aggregates WHERE id BETWEEN ? AND ?", retired.first, retired.last);
  // Neighbouring ranges are joined, so the table stays as small as the number of gaps.
  const auto before = database_.value<AggregateId>(
      "SELECT iif(last = ?1 - 1, first, 0) FROM retired WHERE first < ?1 ORDER BY first DESC", retired.first);
  const auto after =
      database_.value<AggregateId>("SELECT last FROM retired WHERE first = ?", retired.last + 1);
  database_.run("DELETE FROM retired WHERE first = ?", retired.last + 1);
  database_.run("INSERT OR REPLACE INTO retired VALUES(?, ?)", before ? before : retired.first,
                after ? after : retired.last);
}

void Applier::carry_out(const DictionaryAdded& added) {
  database_.run("INSERT OR REPLACE INTO dictionaries VALUES(?, ?, ?)", added.id, added.order,
                Blob{added.bytes});
}

void Applier::carry_out(const DictionaryDropped& dropped) {
  database_.run("DELETE FROM dictionaries WHERE id = ?", dropped.id);
}

void Applier::carry_out(const Purge& purge) {
  nodes_.purge(purge.path);
  has_purged_ = true;
  for (const Origin& origin : all_origins(bundle_)) {
    if (is_within(origin.prefix, purge.path)) purged_origins_.push_back(origin.id);
  }
}

void Applier::carry_out(const Tag& tag) {
  // What a tag lets go must outlast the expiries that came while it held.
  if (find_tag(bundle_, tag.name)) finish_expiry();
  if (tag.txn) {
    database_.run("INSERT OR REPLACE INTO tags VALUES(?, ?)", tag.name, tag.txn);
    index_tags();
  } else {
    database_.run("DELETE FROM tags WHERE name = ?", tag.name);
  }
}

// Collected until the end, so that all of them cost one pass over the rows.
void Applier::carry_out(const Redirect& redirect) {
  if (!std::exchange(has_redirects_, true)) {
    database_.script(
        "CREATE TEMP TABLE IF NOT EXISTS redirects(old INTEGER PRIMARY KEY, new INT); DELETE FROM "
        "temp.redirects");
  }
  database_.run("INSERT OR REPLACE INTO temp.redirects VALUES(?, ?)", redirect.from, redirect.to);
}

void Applier::redirect_rows() {
  bundle_.state().reference_sum +=
      database_.value<int64_t>("SELECT sum(new %" SF_IN_SQL(SF_WEIGHT_MODULUS) " - old %" SF_IN_SQL(
          SF_WEIGHT_MODULUS) ") FROM (SELECT content AS chunk FROM nodes WHERE typeof(content) "
                             "= 'integer'"
                             " UNION ALL SELECT chunk FROM extents) CROSS JOIN temp.redirects ON old = "
                             "chunk");
  database_.run(
      "UPDATE nodes SET content = (SELECT new FROM temp.redirects WHERE old = content)"
      " WHERE typeof(content) = 'integer' AND content IN (SELECT old FROM temp.redirects)");
  database_.run(
      "UPDATE extents SET chunk = (SELECT new FROM temp.redirects WHERE old = chunk) WHERE chunk IN (SELECT "
      "old FROM temp.redirects)");
}

void Applier::carry_out(const Quarantine& quarantine) {
  database_.run(
      quarantine.damaged ? "INSERT OR IGNORE INTO damage VALUES(?)" : "DELETE FROM damage WHERE chunk = ?",
      quarantine.chunk);
}

void Applier::carry_out(const Origin& origin) {
  database_.run("INSERT OR REPLACE INTO origins VALUES(?, ?, ?, ?, ?, ?)", origin.id, origin.prefix,
                origin.location, origin.next_seq, origin.last_seq, origin.last_hash);
}

void Applier::carry_out(const Alias& alias) {
  database_.run("INSERT INTO aliases VALUES(?, ?, ?, ?)", alias.origin, alias.foreign, alias.count,
                alias.local);
}

}  // namespace sf
