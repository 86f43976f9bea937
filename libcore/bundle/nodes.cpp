#include "bundle/nodes.hpp"

#include <algorithm>

// Macros, so that each statement stays one literal.
#define SF_ENTRY "n.path, n.attributes, n.size, n.content, n.mtime, n.mtime_ns, n.id, n.stamp, n.born"
#define SF_VISIBLE " n.born <= ?1 AND (n.died IS NULL OR n.died > ?1) "
#define SF_IN_RANGE " FROM nodes n WHERE n.path >= ?2 AND n.path < ?3 "

#define SF_OF_NODE                                                                                        \
  " FROM runs r CROSS JOIN nodes n WHERE r.first_id BETWEEN ?2 - ?3 AND ?2 AND r.first_id + r.count > ?2" \
  " AND n.path BETWEEN r.first_path AND r.last_path  AND n.id = ?2 "

namespace sf {
namespace {

constexpr int died_column = 9;

void read_content(const Rows& row, int column, ChunkId& chunk, ExtentListId& extents) {
  const int64_t content = row.integer(column);
  chunk = {content > 0 ? static_cast<uint64_t>(content) : 0};
  extents = {content < 0 ? 0 - static_cast<uint64_t>(content) : 0};
}

void read_entry(Bundle& bundle, const Rows& row, Detail detail, Entry& entry) {
  entry.path = row.bytes(0);
  if (detail == Detail::path) return;
  entry.attributes = bundle.attributes(row.integer(1));
  if (detail == Detail::identity) {
    entry.id.value = static_cast<uint64_t>(row.integer(2));
    return;
  }
  entry.size = static_cast<uint64_t>(std::max<int64_t>(row.integer(2), 0));
  entry.chunk = {};
  entry.extents = {};
  entry.referent = {};
  if (!entry.is_file() || entry.attributes.origin) {
    entry.set_stored_referent(row.bytes(3));
  } else if (detail == Detail::all) {
    read_content(row, 3, entry.chunk, entry.extents);
  }
  entry.mtime.seconds = row.integer(4);
  if (detail == Detail::listing) return;
  entry.mtime.nanoseconds = static_cast<uint32_t>(row.integer(5)) % 1'000'000'000;
  entry.id.value = static_cast<uint64_t>(row.integer(6));
  entry.stamp = static_cast<uint32_t>(row.integer(7));
  entry.born.value = static_cast<uint64_t>(row.integer(8));
}

Entry entry_of(Bundle& bundle, const Rows& row) {
  Entry entry;
  read_entry(bundle, row, Detail::all, entry);
  return entry;
}

std::vector<Entry> entries_of(Bundle& bundle, Rows rows) {
  std::vector<Entry> entries;
  while (rows.next()) entries.push_back(entry_of(bundle, rows));
  return entries;
}

Rows query_range(Bundle& bundle, const char* sql, const PathRange& range, TxnId at) {
  Rows rows = bundle.database().query(sql, at, range.first, range.end);
  // Every blob sorts after every text.
  if (range.end.empty()) rows.bind(3, Blob{});
  return rows;
}

/// Where all rows are current, as in a store that has only been added to, none needs testing.
bool are_all_visible(Bundle& bundle, TxnId at) {
  return at >= bundle.state().head && at != end_of_time &&
         !bundle.database().value<bool>("SELECT 1 FROM nodes WHERE died IS NOT NULL");
}

const char* scan_statement(Bundle& bundle, TxnId at, Detail detail) {
  const bool all_visible = are_all_visible(bundle, at);
#define SF_SCAN(columns)                                         \
  (all_visible ? "SELECT " columns SF_IN_RANGE "ORDER BY n.path" \
               : "SELECT " columns SF_IN_RANGE "AND" SF_VISIBLE "ORDER BY n.path")
  switch (detail) {
    case Detail::path: return SF_SCAN("n.path");
    case Detail::identity: return SF_SCAN("n.path, n.attributes, n.id");
    case Detail::listing: return SF_SCAN("n.path, n.attributes, n.size, n.content, n.mtime");
    default: return SF_SCAN(SF_ENTRY);
  }
}

}  // namespace

std::optional<Entry> find_entry(Bundle& bundle, std::string_view path, TxnId at) {
  Rows row = bundle.database().query(
      "SELECT " SF_ENTRY ", n.died FROM nodes n WHERE n.path = ?2 AND n.born <= ?1 ORDER BY n.born DESC", at,
      path);
  if (!row.next()) return std::nullopt;
  if (const TxnId died{static_cast<uint64_t>(row.integer(died_column))}; died && died <= at)
    return std::nullopt;
  return entry_of(bundle, row);
}

void scan_entries(Bundle& bundle, const PathRange& range, TxnId at, Detail detail,
                  const std::function<bool(Entry&)>& visit) {
  Entry entry;
  for (Rows rows = query_range(bundle, scan_statement(bundle, at, detail), range, at); rows.next();) {
    read_entry(bundle, rows, detail, entry);
    if (!visit(entry)) return;
  }
}

void scan_files(Bundle& bundle, const PathRange& range, TxnId at,
                const std::function<bool(const FileContent&)>& visit) {
  const bool all_visible = are_all_visible(bundle, at);
  for (Rows rows = query_range(bundle, SF_SCAN("n.path, n.attributes, n.size, n.content"), range, at);
       rows.next();) {
    const Attributes& attributes = bundle.attributes(rows.integer(1));
    if (!S_ISREG(attributes.mode)) continue;
    FileContent file{rows.bytes(0), static_cast<uint64_t>(std::max<int64_t>(rows.integer(2), 0))};
    if (ExtentListId extents; !attributes.origin) read_content(rows, 3, file.chunk, extents);
    if (!visit(file)) return;
  }
}

std::string next_path(Bundle& bundle, std::string_view path) {
  return bundle.database().value<std::string>("SELECT path FROM nodes WHERE path > ? ORDER BY path", path);
}

void scan_entries_backwards(Bundle& bundle, const PathRange& range, TxnId at, Detail detail,
                            const std::function<bool(Entry&)>& visit) {
#define SF_BACKWARDS(columns) "SELECT " columns SF_IN_RANGE "AND" SF_VISIBLE "ORDER BY n.path DESC"
  const char* sql =
      detail <= Detail::identity ? SF_BACKWARDS("n.path, n.attributes, n.id") : SF_BACKWARDS(SF_ENTRY);
  Entry entry;
  for (Rows rows = query_range(bundle, sql, range, at); rows.next();) {
    read_entry(bundle, rows, detail, entry);
    if (!visit(entry)) return;
  }
}

void scan_shallow(Bundle& bundle, PathRange range, size_t name_at, TxnId at, Detail detail,
                  const std::function<bool(Entry&)>& visit) {
  for (;;) {
    std::string leap;
    scan_entries(bundle, range, at, detail, [&](Entry& entry) {
      const size_t slash = entry.path.find('/', name_at);
      if (slash == std::string::npos) return visit(entry);
      leap = PathRange::beneath(entry.path.substr(0, slash)).end;
      return false;
    });
    if (leap <= range.first) return;
    range.first = std::move(leap);
  }
}

std::optional<std::string> find_path_longer_than(Bundle& bundle, const PathRange& range, size_t length) {
  Rows row =
      query_range(bundle, "SELECT n.path" SF_IN_RANGE "AND length(CAST(n.path AS BLOB)) > ?4 AND" SF_VISIBLE,
                  range, end_of_time);
  row.bind(4, length);
  return row.next() ? std::optional{std::string{row.bytes(0)}} : std::nullopt;
}

bool has_entries(Bundle& bundle, const PathRange& range, TxnId at) {
  return query_range(bundle, "SELECT 1" SF_IN_RANGE "AND" SF_VISIBLE, range, at).next();
}

std::vector<Entry> find_node(Bundle& bundle, NodeId id, TxnId at) {
  std::vector<Entry> names = entries_of(
      bundle,
      bundle.database().query("SELECT " SF_ENTRY SF_OF_NODE "AND" SF_VISIBLE, at, id, max_run_length));
  std::ranges::sort(names, {}, &Entry::path);
  names.erase(std::ranges::unique(names, {}, &Entry::path).begin(), names.end());
  return names;
}

std::optional<Entry> find_any_name(Bundle& bundle, NodeId id, TxnId at) {
  Rows row = bundle.database().query(
      "SELECT " SF_ENTRY SF_OF_NODE "AND" SF_VISIBLE "ORDER BY r.first_id DESC", at, id, max_run_length);
  return row.next() ? std::optional{entry_of(bundle, row)} : std::nullopt;
}

std::vector<Entry> find_node_versions(Bundle& bundle, NodeId id) {
  return entries_of(bundle, bundle.database().query("SELECT " SF_ENTRY SF_OF_NODE "AND +n.born <= ?1",
                                                    end_of_time, id, max_run_length));
}

std::vector<Entry> find_versions_with_extents(Bundle& bundle, ExtentListId list, uint64_t size) {
  return entries_of(
      bundle, bundle.database().query("SELECT " SF_ENTRY " FROM nodes n WHERE n.content = -? AND n.size = ?",
                                      list, size));
}

std::optional<Entry> find_version(Bundle& bundle, std::string_view path, TxnId born) {
  Rows row = bundle.database().query(
      "SELECT " SF_ENTRY
      " FROM nodes n WHERE n.path = ? AND n.born = ? AND (n.died IS NULL OR n.died > ?"
      " OR EXISTS (SELECT 1 FROM tags WHERE txn >= n.born AND txn < n.died))",
      path, born, bundle.state().retention.horizon);
  return row.next() ? std::optional{entry_of(bundle, row)} : std::nullopt;
}

void scan_versions(Bundle& bundle, const PathRange& range,
                   const std::function<bool(const NodeVersion&)>& visit) {
  NodeVersion version;
  for (Rows rows = query_range(bundle, "SELECT " SF_ENTRY ", n.died" SF_IN_RANGE "ORDER BY n.path, n.born",
                               range, {});
       rows.next();) {
    read_entry(bundle, rows, Detail::all, version.entry);
    version.died.value = static_cast<uint64_t>(rows.integer(died_column));
    if (!visit(version)) return;
  }
}

void scan_versions_at(Bundle& bundle, const std::string& path,
                      const std::function<void(const NodeVersion&)>& visit) {
  scan_versions(bundle, {path, just_after(path)}, [&](const NodeVersion& version) {
    visit(version);
    return true;
  });
}

void scan_changed_paths(Bundle& bundle, TxnId from, TxnId to,
                        const std::function<void(std::string_view)>& visit) {
  Rows rows = bundle.database().query(
      "SELECT path FROM nodes WHERE died > ?1 AND died <= ?2 UNION ALL"
      " SELECT n.path FROM runs r CROSS JOIN nodes n WHERE r.born > ?1 AND r.born <= ?2"
      " AND n.path BETWEEN r.first_path AND r.last_path AND +n.born > ?1 AND +n.born <= ?2 AND n.id - "
      "r.first_id BETWEEN "
      "0 AND r.count - 1",
      from, to);
  while (rows.next()) visit(rows.bytes(0));
}

std::vector<Extent> find_extents(Bundle& bundle, const Entry& file, uint64_t offset, uint64_t end,
                                 size_t limit) {
  if (file.chunk)
    return {{0, static_cast<uint32_t>(std::min<uint64_t>(file.size, max_chunk_size + 1)), file.chunk}};
  std::vector<Extent> extents;
  if (!file.extents) return extents;
  Rows rows = bundle.database().query(
      "SELECT offset, length, chunk FROM extents WHERE list = ?1"
      " AND offset >= coalesce((SELECT max(offset) FROM extents WHERE list = ?1 AND offset <= ?2), 0)"
      " AND offset < ?3 ORDER BY offset LIMIT ?4",
      file.extents, offset, end, limit);
  for (uint64_t reached = 0; rows.next();) {
    Extent& extent = extents.emplace_back();
    rows.read(extent.offset, extent.length, extent.chunk);
    if (extent.offset < reached || extent.offset > file.size || extent.length > file.size - extent.offset ||
        extent.length == 0 || extent.length > max_chunk_size) {
      throw DamageError{bundle.name(), ": the bundle is damaged (extents overlap or lie outside their file)"};
    }
    reached = extent.offset + extent.length;
  }
  if (extents.empty() && !bundle.database().value<bool>("SELECT 1 FROM extents WHERE list = ?", file.extents))
    throw MissingError{"its extents are no longer in the store"};
  return extents;
}

std::vector<std::string> volume_stamps_beneath(Bundle& bundle, std::string_view directory, TxnId at) {
  const PathRange range = PathRange::beneath(directory);
  Rows rows = query_range(bundle, "SELECT n.path" SF_IN_RANGE "AND n.stamp BETWEEN ?4 AND ?5 AND" SF_VISIBLE,
                          range, at);
  rows.bind(4, Entry::first_volume_stamp);
  rows.bind(5, Entry::last_volume_stamp);
  std::vector<std::string> paths;
  while (rows.next()) paths.emplace_back(rows.bytes(0));
  return paths;
}

void scan_content_uses(Bundle& bundle, const std::function<void(const ContentUse&)>& visit_node,
                       const std::function<void(ExtentListId, ChunkId)>& visit_extent) {
  int64_t sum = 0;
  for (Rows rows = bundle.database().query("SELECT born, died, content FROM nodes"); rows.next();) {
    ContentUse use;
    rows.read(use.born, use.died);
    if (rows.is_integer(2)) read_content(rows, 2, use.chunk, use.extents);
    sum += reference_weight(use.chunk.value + use.extents.value);
    visit_node(use);
  }
  for (Rows rows = bundle.database().query("SELECT list, chunk FROM extents"); rows.next();) {
    ExtentListId list;
    ChunkId chunk;
    rows.read(list, chunk);
    sum += reference_weight(chunk.value);
    visit_extent(list, chunk);
  }
  if (sum != bundle.state().reference_sum) {
    throw DamageError{
        bundle.name(),
        ": the bundle is damaged (its rows are not those of the log); sfcheck --rebuild makes it anew"};
  }
}

}  // namespace sf
