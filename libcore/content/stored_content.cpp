#include "content/stored_content.hpp"

#include "bundle/nodes.hpp"

namespace sf {
namespace {

bool has_file_with_extents(Bundle& bundle, const Layout& layout, uint64_t size,
                           std::optional<Timestamp> mtime) {
  const auto matches = [&](const Entry& file) {
    return file.is_file() && !file.attributes.origin && !file.chunk && file.extents == layout.extents &&
           file.size == size && (!mtime || file.mtime == *mtime);
  };
  return std::ranges::any_of(find_node_versions(bundle, layout.node), matches) ||
         std::ranges::any_of(find_versions_with_extents(bundle, layout.extents, size), matches);
}

}  // namespace

std::optional<ContentChecksums> find_checksums(ChunkReader& chunks, Bundle& bundle, const Entry& file) {
  std::vector<Extent> extents;
  try {
    extents = find_extents(bundle, file);
  } catch (const DamageError&) {
    return std::nullopt;
  }
  ContentChecksums checksums;
  for (const Extent& extent : extents) {
    const ChunkReader::SliceHandle slice = chunks.slice_of(extent.chunk, bundle);
    if (!slice || slice->place(extent.chunk).length != extent.length) return std::nullopt;
    checksums.push_back({extent.offset, extent.length, slice->place(extent.chunk).checksum});
  }
  return checksums;
}

std::optional<uint32_t> find_layout_checksum(ChunkReader& chunks, Bundle& bundle, const Entry& file) {
  const std::optional<ContentChecksums> checksums = find_checksums(chunks, bundle, file);
  if (!checksums) return std::nullopt;
  return file.chunk ? checksums->front().checksum : std::max(checksum_of(encode(file.size, *checksums)), 1U);
}

std::vector<Entry> find_copies(ChunkReader& chunks, Bundle& bundle, const Layout& layout, uint64_t size,
                               std::optional<Timestamp> mtime) {
  const Entry named{.size = size, .chunk = layout.chunk, .extents = layout.extents};
  if (!layout.chunk && layout.checksum == 0) {
    if (has_file_with_extents(bundle, layout, size, mtime)) return {named};
    return {};
  }
  // A dedup or a healing gives the node's versions another copy of the same bytes.
  std::vector<Entry> copies{named};
  for (const Entry& version : find_node_versions(bundle, layout.node)) {
    if (!version.is_file() || version.attributes.origin || version.size != size) continue;
    const Entry copy{.size = size, .chunk = version.chunk, .extents = version.extents};
    if (std::ranges::none_of(copies, [&](const Entry& known) { return same_content(known, copy); }))
      copies.push_back(copy);
  }
  std::erase_if(copies, [&](const Entry& copy) {
    return find_layout_checksum(chunks, bundle, copy) != layout.checksum;
  });
  return copies;
}

}  // namespace sf
