#include "stream/source_scan.hpp"

#include "base/entry_path.hpp"
#include "io/metadata.hpp"
#include "io/sorter.hpp"
#include "io/stat_queue.hpp"
#include "io/volume.hpp"
#include "read/origins.hpp"
#include "storage/storage.hpp"
#include "stream/replayer.hpp"

namespace sf {
namespace {

using VisitScanned = std::function<void(ScannedEntry&)>;

void describe_scanned(StatQueue::Item& item, ScannedEntry& scanned) {
  Entry& entry = scanned.entry;
  describe(item.status, entry);
  entry.attributes.origin = scratch_origin;
  entry.attributes.xattrs = std::move(item.xattrs);
  const uint32_t stamp = std::exchange(entry.stamp, 0);
  // Not the inode number alone, which some file systems give to another file during the scan.
  if (item.status.st_nlink > 1 && !entry.is_directory())
    scanned.link_key = encode(SourceState::of(item.status));
  if (entry.is_symlink()) {
    entry.set_target(item.target);
    return;
  }
  scanned.identity = item.identity;
  entry.referent = OriginLayout{Layout{.kind = Layout::Kind::file,
                                       .mtime = entry.mtime,
                                       .identity = item.identity,
                                       .stamp = entry.is_file() ? stamp : 0}
                                    .encode()};
}

void scan_directory(const std::string& location, unsigned threads, Observer& observer,
                    const VisitScanned& visit) {
  const File root = open_directory(location, O_RDONLY);
  bool has_files = false;
  bool has_ctimes = false;
  WorkerPool pool{threads};
  StatQueue queue{
      pool, StatQueue::Depth::all_metadata, [&](StatQueue::Item& item) {
        ScannedEntry scanned{.entry = {.path = std::move(item.path)}, .unreadable = item.error != nullptr};
        if (scanned.entry.path.size() > EntryPath::max_length)
          return observer.skipped(item.source.path(), "its path is over the limit of 65535 bytes");
        if (item.error) {
          observer.failed(item.source.path(), item.error);
        } else {
          describe_scanned(item, scanned);
          has_files |= scanned.entry.is_file();
          has_ctimes |= Timestamp::from(item.status.st_ctim) != scanned.entry.mtime;
        }
        observer.advance(1, scanned.entry.size);
        visit(scanned);
      }};
  walk_tree(
      SourceName::of(location + '/'), "",
      {.wants = [](const std::string&) { return true; },
       .enters = [](const SourceName&, const std::string&, FileIdentity) { return true; },
       .found = [&](SourceName source, std::string path) { queue.add(std::move(source), std::move(path)); },
       .unreadable =
           [&](const SourceName& source, const std::string& path, const IoError& error) {
             if (path.empty()) throw IoError{error};
             queue.drain();
             observer.skipped(source.path(), error.cause());
             ScannedEntry contents{.entry = {.path = path + '/'}, .unreadable = true};
             visit(contents);
           }});
  queue.drain();
  if (has_files && !has_ctimes && !VolumeTraits::of(root).has_own_metadata) {
    observer.note(concat(
        location,
        ": this file system shows no ctimes, so a change that keeps a file's size and mtime may go unseen"));
  }
}

void scan_bucket(const std::string& location, Observer& observer, const VisitScanned& visit) {
  // Directories are implied by keys, and sort elsewhere than those. A directory sorts before an object of its
  // name.
  Sorter sorted;
  std::string last_directory;
  open_storage(location)->scan("", [&](const ObjectInfo& object) {
    const bool is_marker = object.name.empty() || (object.name.ends_with('/') && object.size == 0);
    const std::string_view path = is_marker ? parent_of(object.name) : object.name;
    if (path.empty()) return;
    if (!is_normal_path(path)) return observer.skipped(object.name, "its key is not a path");
    const std::string_view directory = is_marker ? path : parent_of(path);
    for (std::string_view above = directory; !is_within(last_directory, above); above = parent_of(above))
      sorted.add(concat(above, '\0'));
    last_directory = directory;
    if (!is_marker) sorted.add(concat(path, '\0', encode(object.size, object.modified, object.storage_id)));
    observer.advance(1, object.size);
  });
  std::string last;
  while (auto record = sorted.next()) {
    ScannedEntry scanned{.entry = {.path = std::string{take_until(*record, '\0')},
                                   .attributes = {.mode = S_IFDIR | 0755, .origin = scratch_origin}}};
    Entry& entry = scanned.entry;
    if (std::exchange(last, entry.path) == entry.path) {
      if (!record->empty()) observer.skipped(entry.path, "is an object, and also a prefix of others");
      continue;
    }
    if (!record->empty()) {
      Layout layout{.kind = Layout::Kind::object};
      Decoder{*record}(entry.size, entry.mtime.seconds, layout.etag);
      entry.attributes.mode = S_IFREG | 0644;
      entry.referent = OriginLayout{layout.encode()};
    }
    visit(scanned);
  }
}

}  // namespace

void scan_source(const std::string& location, unsigned threads, Observer& observer,
                 const VisitScanned& visit) {
  bool is_empty = true;
  const auto note_and_visit = [&](ScannedEntry& scanned) {
    is_empty = false;
    visit(scanned);
  };
  is_url(location) ? scan_bucket(location, observer, note_and_visit)
                   : scan_directory(location, threads, observer, note_and_visit);
  if (is_empty)
    observer.note(concat(location, ": is empty, so a view of it becomes empty; is its volume mounted?"));
}

}  // namespace sf
