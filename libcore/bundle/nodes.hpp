#pragma once

#include <functional>

#include "base/entry_path.hpp"
#include "bundle/bundle.hpp"

// Queries on the tree. Each sees the version after transaction `at`; call them within a Reading or Writing
// scope.
namespace sf {

/// The most ids that one row of the `runs` table covers.
inline constexpr uint64_t max_run_length = 128;

/// How much of each entry a scan fills in. Every column costs time.
enum class Detail : uint8_t {
  path,
  identity,  ///< the attributes and the id
  listing,   ///< the attributes, the size, the time in seconds and the target
  all,
};

std::optional<Entry> find_entry(Bundle& bundle, std::string_view path, TxnId at);

/// Calls `visit` for the entries of `range`, in byte order, until it returns false.
/// `visit` may move from the entry, and must not scan.
void scan_entries(Bundle& bundle, const PathRange& range, TxnId at, Detail detail,
                  const std::function<bool(Entry&)>& visit);

/// The same from the last entry to the first.
void scan_entries_backwards(Bundle& bundle, const PathRange& range, TxnId at, Detail detail,
                            const std::function<bool(Entry&)>& visit);
/// The same as scan_entries, but it leaps over the paths that have a slash at or after position `name_at`.
void scan_shallow(Bundle& bundle, PathRange range, size_t name_at, TxnId at, Detail detail,
                  const std::function<bool(Entry&)>& visit);

/// The first path after `path` that any kept version has; empty if there is none.
std::string next_path(Bundle& bundle, std::string_view path);

/// Among the current entries, in bytes.
std::optional<std::string> find_path_longer_than(Bundle& bundle, const PathRange& range, size_t length);
bool has_entries(Bundle& bundle, const PathRange& range, TxnId at);

/// Every name of a node, sorted.
std::vector<Entry> find_node(Bundle& bundle, NodeId id, TxnId at);

/// One of them, at a cost that does not grow with their number.
std::optional<Entry> find_any_name(Bundle& bundle, NodeId id, TxnId at);

/// Every kept version of a node, under any name and in no order.
std::vector<Entry> find_node_versions(Bundle& bundle, NodeId id);
/// Every kept version of this size that uses the list, or for list 0, no content. It reads the whole table.
std::vector<Entry> find_versions_with_extents(Bundle& bundle, ExtentListId list, uint64_t size);

/// The version of `path` that transaction `born` wrote, if it is still kept.
std::optional<Entry> find_version(Bundle& bundle, std::string_view path, TxnId born);

/// Calls `visit` for every kept version in `range`, by path and age, until it returns false.
void scan_versions(Bundle& bundle, const PathRange& range,
                   const std::function<bool(const NodeVersion&)>& visit);
/// All that are kept of one path, by age.
void scan_versions_at(Bundle& bundle, const std::string& path,
                      const std::function<void(const NodeVersion&)>& visit);

/// Calls `visit`, in no order and perhaps twice, for each path that a transaction after `from`, up to `to`,
/// changed. Both versions must be whole.
void scan_changed_paths(Bundle& bundle, TxnId from, TxnId to,
                        const std::function<void(std::string_view)>& visit);

/// At most `limit` extents of a file that start before `end`, from the one at or before `offset` on.
/// Throws MissingError if the file's list has been forgotten.
std::vector<Extent> find_extents(Bundle& bundle, const Entry& file, uint64_t offset = 0,
                                 uint64_t end = INT64_MAX, size_t limit = INT64_MAX);

/// A row's use of content: exactly one of `chunk` and `extents` is set, or neither.
struct ContentUse {
  ChunkId chunk;
  ExtentListId extents;
  TxnId born;
  TxnId died;
};

/// What a table of files needs to know of a regular file.
struct FileContent {
  std::string_view path;
  uint64_t size = 0;
  /// 0 unless one chunk of this store is all of it.
  ChunkId chunk;
};
/// Like scan_entries, for the regular files alone, and several times faster.
void scan_files(Bundle& bundle, const PathRange& range, TxnId at,
                const std::function<bool(const FileContent&)>& visit);

/// Visits every kept version's use of content, then every extent. Throws DamageError, at the end,
/// if the rows are not those that the log wrote.
void scan_content_uses(Bundle& bundle, const std::function<void(const ContentUse&)>& visit_node,
                       const std::function<void(ExtentListId, ChunkId)>& visit_extent);

/// The entries whose stamp may be a volume's.
std::vector<std::string> volume_stamps_beneath(Bundle& bundle, std::string_view directory, TxnId at);

/// Macros, since the SQL that sums references must use the same number.
#define SF_WEIGHT_MODULUS 65521
#define SF_SPELLED(number) #number
#define SF_IN_SQL(macro) " " SF_SPELLED(macro) " "

/// What one reference adds to BundleState::reference_sum.
inline int64_t reference_weight(uint64_t id) {
  return static_cast<int64_t>(id % SF_WEIGHT_MODULUS) + 1;
}

}  // namespace sf
