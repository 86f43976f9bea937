#pragma once

#include "content/chunk_reader.hpp"
#include "format/layout.hpp"

// Tells packed content by its checksums. Its numbers do not tell it: a dedup changes them, and a store that
// has gone back to a copy gives them out again. Call these within a scope of `bundle`.
namespace sf {

/// The start of a store's id, by which layouts name it.
inline uint64_t short_store_id(const StoreId& id) {
  return load_sortable(id.data());
}

/// Nothing if the store has dropped some of the file's content, or has none that fits its size.
std::optional<ContentChecksums> find_checksums(ChunkReader& chunks, Bundle& bundle, const Entry& file);

/// The `checksum` of the file's layout: that of its one chunk, or else a hash of its size and of all its
/// checksums, which is never 0.
std::optional<uint32_t> find_layout_checksum(ChunkReader& chunks, Bundle& bundle, const Entry& file);

/// The copies of the content that a layout of this store stands for, as entries with a size and a chunk or
/// extents. A layout of release 1.0 has a checksum only for a single chunk. Any other counts only while the
/// store has a file with those extents, `size` and, if that is given, `mtime`.
std::vector<Entry> find_copies(ChunkReader& chunks, Bundle& bundle, const Layout& layout, uint64_t size,
                               std::optional<Timestamp> mtime);

}  // namespace sf
