#pragma once

#include "content/chunk_reader.hpp"
#include "content/liveness.hpp"

namespace sf {

/// The bytes of a container: its stored chunks, then their fingerprints.
struct Container {
  Buffer bytes;
  SliceTable table;
};

/// Compresses chunks, which lie end to end in `plain`, into an empty container.
void fill_container(Container& container, std::string_view plain, std::span<const ChunkPlace> chunks,
                    std::span<const Fingerprint> fingerprints, int level, const Dictionary* dictionary);

/// A copy of a container in which dead chunks keep only their positions. Throws DamageError unless all live
/// ones verify.
Container copy_live_chunks(ChunkReader& chunks, const SliceRow& row, const Liveness& liveness);

/// Throws DamageError unless the aggregate has the size and the header that it was written with.
void check_envelope(Store& store, const AggregateInfo& aggregate);

}  // namespace sf
