#pragma once

namespace sf {

inline constexpr unsigned bundle_application_id = 0x53464231;  // "SFB1"

// sftools-format(5) describes each column. Every tool parses this text when it starts, so it is kept short.
inline constexpr const char* bundle_schema = R"sql(
CREATE TABLE store(id BLOB, data TEXT, head INT, horizon INT, keep INT, next_node INT, next_chunk INT,
  next_extent_list INT, next_seq INT, reference_sum INT);
CREATE TABLE nodes(path TEXT, born INT, died INT, attributes INT, size INT, content, mtime INT, mtime_ns INT,
  id INT, stamp INT, PRIMARY KEY(path, born)) WITHOUT ROWID;
CREATE TABLE runs(first_id INT, born INT, first_path TEXT, last_path TEXT, count INT);
CREATE INDEX runs_by_id ON runs(first_id);
CREATE INDEX runs_by_birth ON runs(born);
CREATE TABLE attributes(id INTEGER PRIMARY KEY, mode INT, uid INT, gid INT, device INT, linked INT, origin INT,
  xattrs BLOB, UNIQUE(mode, uid, gid, device, linked, origin, xattrs));
CREATE TABLE extents(list INT, offset INT, length INT, chunk INT, PRIMARY KEY(list, offset)) WITHOUT ROWID;
CREATE TABLE aggregates(id INTEGER PRIMARY KEY, size INT, large INT, tag TEXT);
CREATE TABLE retired(first INTEGER PRIMARY KEY, last INT);
CREATE TABLE slices(first INTEGER PRIMARY KEY, count INT, aggregate INT, offset INT, dictionary INT, chunks BLOB);
CREATE INDEX slices_by_aggregate ON slices(aggregate, offset);
CREATE TABLE hooks(key INT, container INT, PRIMARY KEY(key, container)) WITHOUT ROWID;
CREATE TABLE damage(chunk INTEGER PRIMARY KEY);
CREATE TABLE dictionaries(id INTEGER PRIMARY KEY, position INT, bytes BLOB);
CREATE TABLE transactions(id INTEGER PRIMARY KEY, time INT, action TEXT, token TEXT, first_seq INT, digest BLOB);
CREATE INDEX transactions_by_token ON transactions(token) WHERE token <> '';
CREATE TABLE tags(name TEXT PRIMARY KEY, txn INT) WITHOUT ROWID;
CREATE TABLE origins(id INTEGER PRIMARY KEY, prefix TEXT, location TEXT, next_seq INT, last_seq INT, last_hash INT);
CREATE TABLE aliases(origin INT, foreign_id INT, count INT, local_id INT, PRIMARY KEY(origin, foreign_id)) WITHOUT ROWID;
CREATE VIEW files AS SELECT path, substr('?pc?d?b?f?l?s', (mode >> 12) + 1, 1) AS type, size, mtime,
  mode & 4095 AS mode, uid, gid, mtime_ns, iif(mode >> 12 = 10, CAST(content AS TEXT), NULL) AS target,
  nodes.id AS id, born AS txn FROM nodes CROSS JOIN attributes ON attributes.id = nodes.attributes WHERE died IS NULL;
)sql";

/// Apart from the rest, since a snapshot is loaded without it.
inline constexpr const char* death_index =
    "CREATE INDEX nodes_by_death ON nodes(died) WHERE died IS NOT NULL";

inline constexpr const char* format_2_schema = R"sql(
CREATE TABLE roots(born INTEGER PRIMARY KEY, state BLOB);
CREATE TABLE features(name TEXT PRIMARY KEY, required INT, state BLOB) WITHOUT ROWID;
CREATE TABLE authors(txn INTEGER PRIMARY KEY, user TEXT, host TEXT);
PRAGMA user_version = 2;
)sql";

inline constexpr const char* bundle_reset = R"sql(
DELETE FROM nodes; DELETE FROM runs; DELETE FROM attributes; DELETE FROM extents; DELETE FROM aggregates;
DELETE FROM retired; DELETE FROM slices; DELETE FROM hooks; DELETE FROM damage; DELETE FROM dictionaries;
DELETE FROM transactions; DELETE FROM tags; DELETE FROM origins; DELETE FROM aliases;
)sql";

}  // namespace sf
