#include "pack/lost_chunks.hpp"

#include <map>
#include <utility>

#include "bundle/catalog.hpp"
#include "format/names.hpp"

namespace sf {

LostChunks::LostChunks(Store& store) : store_{store} {
  store.read([&](Bundle& bundle) {
    for (const ChunkId chunk : quarantined_in(bundle, {}, bundle.state().next.chunk.value))
      chunks_.insert(chunk);
  });
}

void LostChunks::look_at_aggregates() {
  if (std::exchange(has_looked_, true) || !store_.storage().can_list()) return;
  const std::vector<AggregateInfo> expected = store_.read(all_aggregates);
  std::map<AggregateId, uint64_t> sizes;
  store_.storage().scan(aggregates_folder, [&](const ObjectInfo& object) {
    if (const auto id = parse_aggregate_name(object.name)) sizes[*id] = object.size;
  });
  for (const AggregateInfo& aggregate : expected) {
    if (sizes[aggregate.id] >= aggregate.size) continue;
    // A listing gives the size of a symlink, and not of the file that it leads to.
    if (const auto object = store_.storage().find(aggregate_name(aggregate.id));
        object && object->size >= aggregate.size)
      continue;
    for (const SliceRow& row : store_.read([&](Bundle& bundle) { return slices_in(bundle, aggregate.id); })) {
      for (ChunkId chunk = row.first; chunk < row.first + row.count; chunk.take()) chunks_.insert(chunk);
    }
  }
}

}  // namespace sf
