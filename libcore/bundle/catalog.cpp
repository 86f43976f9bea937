#include "bundle/catalog.hpp"

#include <algorithm>

#include "bundle/expiry_sql.hpp"
#include "bundle/nodes.hpp"

#define SF_SLICES "SELECT first, count, aggregate, offset, dictionary, chunks FROM slices "
#define SF_TRANSACTIONS "SELECT id, time, action, token, first_seq, digest FROM transactions "

namespace sf {
namespace {

/// Reads a row into a value whose `fields` are the row's columns, in order.
struct ColumnReader {
  template <class... Values>
  void operator()(Values&... values) const {
    rows.read(values...);
  }
  const Rows& rows;
};

template <class Value>
Value value_of(const Rows& rows) {
  Value value;
  if constexpr (std::same_as<Value, PastTxn>) {
    rows.read(value.txn.id, value.txn.time, value.txn.action, value.txn.token, value.txn.first_seq,
              value.digest);
  } else if constexpr (std::same_as<Value, ChunkId> || std::same_as<Value, DictionaryId>) {
    rows.read(value);
  } else if constexpr (std::same_as<Value, RootSet>) {
    Decoder{rows.bytes(0)}(value);
  } else {
    const ColumnReader reader{rows};
    fields(reader, value);
  }
  return value;
}

template <class Value>
std::optional<Value> first_of(Rows rows) {
  return rows.next() ? std::optional{value_of<Value>(rows)} : std::nullopt;
}

template <class Value>
std::vector<Value> all_of(Rows rows) {
  std::vector<Value> values;
  while (rows.next()) values.push_back(value_of<Value>(rows));
  return values;
}

using Emit = std::function<void(const Record&)>;

template <class Value>
void emit_all(Rows rows, const Emit& emit) {
  while (rows.next()) emit(value_of<Value>(rows));
}

void emit_extents(Database& database, const Emit& emit) {
  ExtentsAdded group;
  for (Rows rows = database.query("SELECT list, offset, length, chunk FROM extents ORDER BY list, offset");
       rows.next();) {
    ExtentListId list;
    Extent extent;
    rows.read(list, extent.offset, extent.length, extent.chunk);
    if (!group.extents.empty() && (list != group.list || group.extents.size() == ExtentsAdded::most))
      emit(std::exchange(group, {}));
    group.list = list;
    group.extents.push_back(extent);
  }
  if (!group.extents.empty()) emit(group);
}

}  // namespace

std::optional<SliceRow> find_slice(Bundle& bundle, ChunkId chunk) {
  return first_of<SliceRow>(bundle.database().query(SF_SLICES "WHERE first <= ? ORDER BY first DESC", chunk));
}

std::optional<SliceRow> next_slice(Bundle& bundle, ChunkId chunk) {
  return first_of<SliceRow>(bundle.database().query(SF_SLICES "WHERE first > ? ORDER BY first", chunk));
}

std::vector<SliceRow> slices_in(Bundle& bundle, AggregateId aggregate) {
  return all_of<SliceRow>(
      bundle.database().query(SF_SLICES "WHERE aggregate = ? ORDER BY offset", aggregate));
}

uint64_t count_slices(Bundle& bundle, uint64_t limit) {
  return bundle.database().value<uint64_t>("SELECT count(*) FROM (SELECT 1 FROM slices LIMIT ?)", limit);
}

std::vector<ChunkId> containers_with_hook(Bundle& bundle, uint64_t key) {
  return all_of<ChunkId>(bundle.database().query("SELECT container FROM hooks WHERE key = ? LIMIT 4", key));
}

std::vector<AggregateInfo> all_aggregates(Bundle& bundle) {
  return all_of<AggregateInfo>(
      bundle.database().query("SELECT id, size, large, tag FROM aggregates ORDER BY id"));
}

bool has_aggregate(Bundle& bundle, AggregateId id) {
  return bundle.database().value<bool>("SELECT 1 FROM aggregates WHERE id = ?", id);
}

uint64_t aggregate_size(Bundle& bundle, AggregateId id) {
  return bundle.database().value<uint64_t>("SELECT size FROM aggregates WHERE id = ?", id);
}

bool is_retired(Bundle& bundle, AggregateId id) {
  return bundle.database().value<bool>("SELECT last >= ?1 FROM retired WHERE first <= ?1 ORDER BY first DESC",
                                       id);
}

AggregateId last_aggregate(Bundle& bundle) {
  return std::max(bundle.database().value<AggregateId>("SELECT max(id) FROM aggregates"),
                  bundle.database().value<AggregateId>("SELECT last FROM retired ORDER BY first DESC"));
}

bool has_damage(Bundle& bundle) {
  return bundle.database().value<bool>("SELECT 1 FROM damage");
}

bool has_quarantine(Bundle& bundle, AggregateId aggregate) {
  return bundle.database().value<bool>(
      "SELECT 1 FROM slices CROSS JOIN damage WHERE aggregate = ? AND chunk >= first AND chunk < first + "
      "count",
      aggregate);
}

bool is_quarantined(Bundle& bundle, ChunkId chunk) {
  return bundle.database().value<bool>("SELECT 1 FROM damage WHERE chunk = ?", chunk);
}

std::vector<ChunkId> quarantined_in(Bundle& bundle, ChunkId first, uint64_t count) {
  return all_of<ChunkId>(bundle.database().query("SELECT chunk FROM damage WHERE chunk >= ? AND chunk < ?",
                                                 first, first + count));
}

std::shared_ptr<const Dictionary> load_dictionary(Bundle& bundle, DictionaryId id) {
  auto dictionary = std::make_shared<Dictionary>(
      bundle.database().blob("dictionaries", "bytes", static_cast<int64_t>(id.value)));
  if (dictionary->id() != id) throw DamageError{"dictionary ", id, " in ", bundle.name(), " is damaged"};
  return dictionary;
}

bool has_dictionary(Bundle& bundle, DictionaryId id) {
  return bundle.database().value<bool>("SELECT 1 FROM dictionaries WHERE id = ?", id);
}

DictionaryId newest_dictionary(Bundle& bundle) {
  return bundle.database().value<DictionaryId>("SELECT id FROM dictionaries ORDER BY position DESC, id");
}

std::vector<DictionaryId> dictionaries_before_purge(Bundle& bundle) {
  return all_of<DictionaryId>(bundle.database().query("SELECT id FROM dictionaries WHERE position >> 16 <= ?",
                                                      last_purge(bundle).txn));
}

std::vector<DictionaryId> unused_dictionaries(Bundle& bundle) {
  return all_of<DictionaryId>(
      bundle.database().query("SELECT id FROM dictionaries WHERE id NOT IN (SELECT dictionary FROM slices)"));
}

std::optional<std::string> find_feature(Bundle& bundle, std::string_view name) {
  if (bundle.is_in_format_1()) return std::nullopt;
  Rows row = bundle.database().query("SELECT state FROM features WHERE name = ?", name);
  return row.next() ? std::optional{std::string{row.bytes(0)}} : std::nullopt;
}

LastPurge last_purge(Bundle& bundle) {
  const std::optional<std::string> state = find_feature(bundle, Feature::purge);
  return state ? Decoder{*state}.next<LastPurge>() : LastPurge{};
}

Author find_author(Bundle& bundle, TxnId txn) {
  if (bundle.is_in_format_1()) return {};
  return first_of<Author>(bundle.database().query(
                              "SELECT txn, user, host FROM authors WHERE txn <= ? ORDER BY txn DESC", txn))
      .value_or(Author{});
}

std::optional<PastTxn> find_txn(Bundle& bundle, TxnId id) {
  return first_of<PastTxn>(bundle.database().query(SF_TRANSACTIONS "WHERE id = ?", id));
}

Digest digest_of(Bundle& bundle, TxnId id) {
  return bundle.database().value<Digest>("SELECT digest FROM transactions WHERE id = ?", id);
}

TxnId last_txn_until(Bundle& bundle, int64_t time) {
  const int64_t now = Timestamp::now().seconds;
  TxnId last;
  int64_t latest = INT64_MIN;
  for (Rows rows = bundle.database().query("SELECT time, id FROM transactions ORDER BY id"); rows.next();) {
    const int64_t made = rows.integer(0);
    if (made > now || made < latest) continue;
    if (made > time) break;
    rows.read(latest, last);
  }
  return last;
}

bool needs_dating(Bundle& bundle) {
  return bundle.database().value<bool>("SELECT 1 FROM nodes WHERE died > ?",
                                       last_txn_until(bundle, INT64_MAX));
}

TxnId txn_of_seq(Bundle& bundle, uint64_t seq) {
  return bundle.database().value<TxnId>("SELECT id FROM transactions WHERE first_seq <= ? ORDER BY id DESC",
                                        seq);
}

uint64_t seq_after(Bundle& bundle, TxnId txn) {
  const std::optional<PastTxn> next = find_txn(bundle, txn + 1);
  return next ? next->txn.first_seq : bundle.state().next.seq;
}

bool has_token(Bundle& bundle, std::string_view token) {
  return bundle.database().value<bool>("SELECT 1 FROM transactions WHERE token = ? AND token <> ''", token);
}

std::optional<Entry> find_root(Bundle& bundle, TxnId at) {
  if (bundle.is_in_format_1()) return std::nullopt;
  const auto set = first_of<RootSet>(
      bundle.database().query("SELECT state FROM roots WHERE born <= ? ORDER BY born DESC", at));
  if (set && !set->root.is_directory()) Decoder::malformed();
  return set ? std::optional{set->root} : std::nullopt;
}

std::vector<Tag> all_tags(Bundle& bundle) {
  return all_of<Tag>(bundle.database().query("SELECT name, txn FROM tags ORDER BY name"));
}

std::vector<TxnId> tagged_versions(Bundle& bundle) {
  std::vector<TxnId> tagged;
  for (const Tag& tag : all_tags(bundle)) tagged.push_back(tag.txn);
  std::ranges::sort(tagged);
  return tagged;
}

TxnId find_tag(Bundle& bundle, std::string_view name) {
  return bundle.database().value<TxnId>("SELECT txn FROM tags WHERE name = ?", name);
}

bool is_version_whole(Bundle& bundle, TxnId txn) {
  return txn >= bundle.state().retention.horizon ||
         bundle.database().value<bool>("SELECT 1 FROM tags WHERE txn = ?", txn);
}

Expirable find_expirable(Bundle& bundle, TxnId cutoff) {
  Expirable found;
  if (Rows row = bundle.database().query("SELECT count(*), max(died)" SF_EXPIRABLE, cutoff); row.next())
    row.read(found.count, found.last_death);
  return found;
}

uint64_t count_versions(Bundle& bundle) {
  return bundle.database().value<uint64_t>("SELECT count(*) FROM nodes");
}

bool has_xattr(Bundle& bundle, std::string_view name) {
  return bundle.database().value<bool>("SELECT 1 FROM attributes WHERE instr(xattrs, ?)", Blob{name});
}

void check_counters(Bundle& bundle) {
  const Bundle::Reading scope{bundle};
  const Counters& next = bundle.state().next;
  const auto is_behind = [&](const char* first_free, uint64_t counter) {
    return static_cast<int64_t>(counter) < std::max<int64_t>(bundle.database().value<int64_t>(first_free), 1);
  };
  if (is_behind("SELECT max(list) + 1 FROM extents", next.extent_list.value) ||
      is_behind("SELECT first + count FROM slices ORDER BY first DESC", next.chunk.value) ||
      is_behind("SELECT first_id + count FROM runs ORDER BY first_id DESC", next.node.value)) {
    throw DamageError{
        bundle.name(),
        ": the bundle is damaged (a counter is behind its rows); sfcheck --rebuild makes it anew"};
  }
}

std::vector<Origin> all_origins(Bundle& bundle) {
  return all_of<Origin>(bundle.database().query(
      "SELECT id, prefix, location, next_seq, last_seq, last_hash FROM origins ORDER BY id"));
}

std::vector<Origin> origins_in_use(Bundle& bundle) {
  std::vector<Origin> origins = all_origins(bundle);
  std::erase_if(origins, [&](const Origin& origin) {
    return !bundle.database().value<bool>("SELECT 1 FROM attributes WHERE origin = ? AND mode & ? = ?",
                                          origin.id, S_IFMT, S_IFREG);
  });
  return origins;
}

void dump_records(Bundle& bundle, const Emit& emit) {
  const Bundle::Reading scope{bundle};
  Database& database = bundle.database();
  // First, so that a reader that lacks one says so before it meets what it cannot read.
  if (!bundle.is_in_format_1())
    emit_all<Feature>(database.query("SELECT name, required, state FROM features ORDER BY name"), emit);
  emit_all<PastTxn>(database.query(SF_TRANSACTIONS "ORDER BY id"), emit);
  if (!bundle.is_in_format_1())
    emit_all<Author>(database.query("SELECT txn, user, host FROM authors ORDER BY txn"), emit);
  emit(bundle.state().retention);
  emit_all<DictionaryAdded>(database.query("SELECT id, position, bytes FROM dictionaries ORDER BY id"), emit);
  emit_all<AggregatesRetired>(database.query("SELECT first, last FROM retired ORDER BY first"), emit);
  for (const AggregateInfo& aggregate : all_aggregates(bundle)) emit(aggregate);
  for (Rows rows = database.query(SF_SLICES "ORDER BY first"); rows.next();)
    emit(SliceSet{value_of<SliceRow>(rows)});
  for (Rows rows = database.query("SELECT container, key FROM hooks ORDER BY key, container"); rows.next();) {
    HooksAdded hook{{}, {0}};
    rows.read(hook.container, hook.keys[0]);
    emit(hook);
  }
  emit_all<Quarantine>(database.query("SELECT chunk, 1 FROM damage ORDER BY chunk"), emit);
  for (const Tag& tag : all_tags(bundle)) emit(tag);
  for (const Origin& origin : all_origins(bundle)) emit(origin);
  emit_all<Alias>(
      database.query("SELECT origin, foreign_id, count, local_id FROM aliases ORDER BY origin, foreign_id"),
      emit);
  if (!bundle.is_in_format_1())
    emit_all<RootSet>(database.query("SELECT state FROM roots ORDER BY born"), emit);
  emit_extents(database, emit);
  Record record{NodeVersion{}};
  scan_versions(bundle, {}, [&](const NodeVersion& version) {
    std::get<NodeVersion>(record) = version;
    emit(record);
    return true;
  });
  emit(End{bundle.state().next});
}

}  // namespace sf
