#include "compact/purge.hpp"

#include "base/entry_path.hpp"
#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"
#include "commit/tree_editor.hpp"
#include "commit/upgrade.hpp"
#include "compact/compact.hpp"
#include "content/comparison.hpp"
#include "format/hooks.hpp"
#include "store/other_bundles.hpp"

namespace sf {
namespace {

/// Visits every kept version of a path, and of all beneath it.
void scan_history(Bundle& bundle, const std::string& path, const std::function<void(const Entry&)>& visit) {
  for (const PathRange& range : {PathRange{path, just_after(path)}, PathRange::beneath(path)}) {
    scan_versions(bundle, range, [&](const NodeVersion& version) {
      visit(version.entry);
      return true;
    });
  }
}

/// Returns whether there is anything to purge.
bool check_purge(Bundle& bundle, const std::string& path, const RemoveRequest& request, bool may_be_gone) {
  bool is_known = path.empty();
  scan_history(bundle, path, [&](const Entry& entry) {
    is_known = true;
    if (!request.recursive && (entry.path != path || (entry.is_directory() && !request.empty_directories)))
      throw PathError{"is or was a directory; -r purges it with all that it has held"};
  });
  if (path.empty() && !(request.force && request.recursive))
    throw PathError{"is the whole store; -rf empties it"};
  if (!is_known && !request.force && !may_be_gone)
    throw PathError{
        "is in no version of the store; whatever is left of expired files is erased all the same"};
  return is_known;
}

/// The content of the purged files, by which others that have it are found.
class PurgedContent {
 public:
  explicit PurgedContent(Store& store) : store_{store}, chunks_{store} {}

  void add(Bundle& bundle, const Entry& file) {
    nodes_.insert(file.id);
    for (const Extent& extent : find_extents(bundle, file)) {
      if (const auto fingerprint = fingerprint_at(bundle, extent); fingerprint && ids_.insert(extent.chunk))
        by_fingerprint_.emplace(*fingerprint, extent.chunk);
    }
  }

  void report_other_names(Observer& observer) {
    if (nodes_.empty()) return;
    SpillBuffer found;
    store_.read([&](Bundle& bundle) {
      std::string last;
      scan_versions(bundle, {}, [&](const NodeVersion& version) {
        const auto is_purged = [&](const Extent& extent) { return has(bundle, extent); };
        if (version.entry.path != last &&
            (!version.died || find_version(bundle, version.entry.path, version.entry.born)) &&
            (nodes_.contains(version.entry.id) ||
             std::ranges::any_of(find_extents(bundle, version.entry), is_purged)))
          found.add_record(last = version.entry.path);
        return true;
      });
    });
    for (SpillBuffer::RecordReader paths = found.records(); const auto path = paths.next();)
      observer.skipped(*path,
                       "has, in some version, content that was purged under another name, and so that stays");
  }

 private:
  std::optional<Fingerprint> fingerprint_at(Bundle& bundle, const Extent& extent) {
    const ChunkReader::SliceHandle slice = chunks_.slice_of(extent.chunk, bundle);
    return slice && slice->holds(extent.chunk)
               ? std::optional{fingerprint_of(slice->place(extent.chunk).checksum, extent.length)}
               : std::nullopt;
  }

  bool has(Bundle& bundle, const Extent& extent) {
    const auto [first, end] =
        by_fingerprint_.equal_range(fingerprint_at(bundle, extent).value_or(Fingerprint{}));
    return std::any_of(first, end, [&](const auto& purged) {
      return have_same_bytes(chunks_, purged.second, extent.chunk, extent.length);
    });
  }

  Store& store_;
  ChunkReader chunks_;
  IdSet<NodeId> nodes_;
  IdSet<ChunkId> ids_;
  std::unordered_multimap<Fingerprint, ChunkId> by_fingerprint_;
};

void preview_purge(Store& store, const RemoveRequest& request, Observer& observer) {
  for (SpillBuffer::RecordReader reader = request.paths.records(); const auto given = reader.next();) {
    SpillBuffer found;
    try {
      const std::string path = EntryPath::parse(*given).str();
      store.read([&](Bundle& bundle) {
        std::string last;
        check_purge(bundle, path, request, false);
        scan_history(bundle, path, [&](const Entry& entry) {
          if (entry.path != last) found.add_record(last = entry.path);
        });
      });
    } catch (const PathError& error) {
      observer.skipped(*given, error.what());
    }
    for (SpillBuffer::RecordReader paths = found.records(); const auto path = paths.next();)
      request.dry_run(*path);
  }
}

using Refusals = std::vector<std::pair<std::string, std::string>>;

/// Nothing unless every path is refused. One that is in no version is not, since bytes of it may be left.
std::optional<Refusals> refuse_all(Bundle& bundle, const RemoveRequest& request) {
  Refusals refusals;
  for (SpillBuffer::RecordReader reader = request.paths.records(); const auto given = reader.next();) {
    try {
      check_purge(bundle, EntryPath::parse(*given).str(), request, true);
      return std::nullopt;
    } catch (const PathError& error) {
      refusals.emplace_back(*given, error.what());
    }
  }
  return refusals;
}

void forget_paths(Store& store, const RemoveRequest& request, PurgedContent& content, Observer& observer) {
  Writer writer{store, Writer::ReserveUse::spend};
  upgrade_format(writer, observer);
  Refusals refusals;
  writer.commit("purge", [&](Transaction& transaction) {
    Bundle& bundle = transaction.bundle();
    TreeEditor tree{transaction};
    refusals.clear();
    const bool is_run_again = !last_purge(bundle).is_erased;
    // A list may name a directory, and then what it held.
    SpillBuffer accepted;
    for (SpillBuffer::RecordReader reader = request.paths.records(); const auto given = reader.next();) {
      try {
        if (const std::string path = EntryPath::parse(*given).str();
            check_purge(bundle, path, request, is_run_again))
          accepted.add_record(path);
      } catch (const PathError& error) {
        refusals.emplace_back(*given, error.what());
      }
    }
    for (SpillBuffer::RecordReader reader = accepted.records(); const auto record = reader.next();) {
      const std::string path{*record};
      scan_history(bundle, path, [&](const Entry& entry) { content.add(bundle, entry); });
      if (path.empty()) tree.remove_beneath(path);
      if (const std::optional<Entry> current = tree.find(path)) tree.remove_tree(*current);
      transaction.add(Purge{path});
    }
    transaction.add(Expire{bundle.state().retention.horizon});
    transaction.add(Feature{Feature::purge, false, encode(LastPurge{transaction.id(), false})});
  });
  for (const auto& [path, cause] : refusals) observer.skipped(path, cause);
}

}  // namespace

void purge_paths(Store& store, const RemoveRequest& request, unsigned threads, Observer& observer) {
  if (request.dry_run) return preview_purge(store, request, observer);
  // Even a purge of nothing cannot be undone: it upgrades the store, and replaces its log.
  if (const auto refusals = store.read([&](Bundle& bundle) { return refuse_all(bundle, request); })) {
    for (const auto& [path, cause] : *refusals) observer.skipped(path, cause);
    return;
  }
  {
    PurgedContent content{store};
    forget_paths(store, request, content, observer);
    content.report_other_names(observer);
  }
  compact(store, {.keeps_history = true, .threads = threads}, observer);
  for (const std::string& bundle : bundles_with_spool(store))
    observer.skipped(spool_location(bundle),
                     "may hold purged files, since a writable mount keeps its changes there");
  observer.note(
      "not reached: copies of the store, other bundles, mirrors, caches, tags' names and commits' messages, "
      "and what the disk or the bucket keeps of deleted files; sfcopy --prune takes the purge to a copy");
}

}  // namespace sf
