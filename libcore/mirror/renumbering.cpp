#include "mirror/renumbering.hpp"

#include "content/stored_content.hpp"
#include "io/spill_buffer.hpp"

namespace sf {
namespace {

/// An entry of the store, with the checksums of its content if it is a packed file.
struct StoredEntry {
  Entry entry;
  std::optional<ContentChecksums> checksums;
};

/// What the store has that may be what was placed: the same version, and whatever has its path now.
std::vector<StoredEntry> find_candidates(const Version& version, ChunkReader& chunks, const Entry& placed) {
  return version.read([&](Bundle& bundle) {
    std::vector<StoredEntry> found;
    for (const std::optional<Entry>& entry :
         {find_version(bundle, placed.path, placed.born), find_entry(bundle, placed.path, version.txn())}) {
      if (!entry || entry->type() != placed.type() || entry->size != placed.size) continue;
      const bool is_packed = entry->is_file() && !entry->attributes.origin;
      found.push_back({*entry, is_packed ? find_checksums(chunks, bundle, *entry) : std::nullopt});
    }
    return found;
  });
}

/// Release 1.0 kept no checksums. They come from the version that was packed from the same source, or else
/// from the disk.
void learn_checksums(MirrorTarget& target, const std::string& path, Placed& placed,
                     const std::vector<StoredEntry>& candidates) {
  const auto same_source = std::ranges::find_if(candidates, [&](const StoredEntry& stored) {
    return stored.entry.born == placed.entry.born && stored.entry.id == placed.entry.id &&
           stored.entry.mtime == placed.entry.mtime && stored.entry.stamp == placed.entry.stamp;
  });
  if (same_source != candidates.end()) placed.mark.checksums = same_source->checksums;
  for (DiskMark* mark : {&placed.mark, &placed.replaced}) {
    if (!mark->checksums) mark->checksums = target.checksums_if_untouched(path, *mark);
  }
}

bool can_stand_for(const StoredEntry& stored, const Placed& placed) {
  const Entry& entry = stored.entry;
  // Names that share an inode on the disk must stay the names of one node.
  if (entry.attributes.linked != placed.entry.attributes.linked) return false;
  if (entry.attributes.linked && entry.id != placed.entry.id) return false;
  if (entry.stored_referent() != placed.entry.stored_referent() ||
      entry.attributes.device != placed.entry.attributes.device)
    return false;
  if (!entry.is_file() || entry.attributes.origin) return true;
  return stored.checksums && stored.checksums == placed.mark.checksums;
}

}  // namespace

void renumber_ledger(MirrorTarget& target, const Version& version) {
  MirrorLedger& ledger = target.ledger();
  ChunkReader chunks{version.store()};
  SpillBuffer paths;
  ledger.scan_paths([&](std::string_view path) { paths.add_record(path); });
  for (SpillBuffer::RecordReader reader = paths.records(); const auto next = reader.next();) {
    const std::string path{*next};
    Placed placed = ledger.find(path).value();
    const std::vector<StoredEntry> candidates = find_candidates(version, chunks, placed.entry);
    if (placed.entry.is_file() && !placed.mark.checksums) learn_checksums(target, path, placed, candidates);
    const auto match = std::ranges::find_if(
        candidates, [&](const StoredEntry& stored) { return can_stand_for(stored, placed); });
    const Entry numbers = match != candidates.end() ? match->entry : Entry{};
    placed.entry.id = numbers.id;
    placed.entry.born = numbers.born;
    placed.entry.chunk = numbers.chunk;
    placed.entry.extents = numbers.extents;
    ledger.put(path, placed);
  }
  ledger.set_complete_at({});
}

}  // namespace sf
