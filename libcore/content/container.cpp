#include "content/container.hpp"

namespace sf {
namespace {

/// Records the chunk that was just appended to the container's bytes.
void note_chunk(Container& container, ChunkPlace place) {
  place.offset = container.table.data_size();
  place.stored = static_cast<uint32_t>(container.bytes.size()) - place.offset;
  container.table.chunks.push_back(place);
}

void seal(Container& container, std::span<const Fingerprint> fingerprints) {
  container.bytes.append(bytes_of_all(fingerprints));
  container.table.fingerprints_checksum = checksum_of(bytes_of_all(fingerprints));
}

}  // namespace

void fill_container(Container& container, std::string_view plain, std::span<const ChunkPlace> chunks,
                    std::span<const Fingerprint> fingerprints, int level, const Dictionary* dictionary) {
  for (ChunkPlace place : chunks) {
    place.codec = compress_chunk(plain.substr(0, place.length), level, dictionary, container.bytes);
    plain.remove_prefix(place.length);
    note_chunk(container, place);
  }
  seal(container, fingerprints);
}

Container copy_live_chunks(ChunkReader& chunks, const SliceRow& row, const Liveness& liveness) {
  Container copy;
  std::vector<Fingerprint> kept;
  const Slice slice{row};
  Storage& storage = chunks.store().storage();
  const std::string name = aggregate_name(slice.aggregate);
  Buffer source;
  source.resize(slice.container_size());
  source.resize(storage.read(name, slice.offset, source.data(), source.size()));
  const std::string_view fingerprints =
      source.view().substr(std::min<size_t>(slice.data_size(), source.size()));
  const bool fingerprints_are_sound =
      source.size() == slice.container_size() && checksum_of(fingerprints) == slice.fingerprints_checksum;
  const auto dictionary =
      chunks.store().read([&](Bundle& bundle) { return chunks.dictionary(slice.dictionary, bundle); });
  copy.bytes.reserve(source.size());
  Buffer plain;
  size_t present = 0;
  for (size_t at = 0; at < slice.chunks.size(); ++at) {
    const ChunkPlace& place = slice.chunks[at];
    present += static_cast<size_t>(place.length != 0);
    if (place.length == 0 || !liveness.is_live(slice.first + at)) {
      copy.table.chunks.push_back({.offset = copy.table.data_size()});
      continue;
    }
    plain.resize(place.length);
    if (place.offset + place.stored > source.size() ||
        !decode_chunk(place, source.view(place.offset, place.stored), dictionary.get(), plain.data())) {
      throw DamageError{storage.describe(name), " is damaged at offset ", slice.offset + place.offset};
    }
    copy.bytes.append(source.view(place.offset, place.stored));
    note_chunk(copy, place);
    kept.push_back(fingerprints_are_sound
                       ? load<Fingerprint>(&fingerprints[(present - 1) * sizeof(Fingerprint)])
                       : fingerprint_of(plain.view()));
  }
  seal(copy, kept);
  return copy;
}

void check_envelope(Store& store, const AggregateInfo& aggregate) {
  Storage& storage = store.storage();
  const std::string name = aggregate_name(aggregate.id);
  const std::optional<ObjectInfo> object = storage.find(name);
  if (!object) throw MissingError{storage.describe(name), " is missing"};
  if (object->size != aggregate.size)
    throw DamageError{storage.describe(name), " has ", object->size, " bytes instead of ", aggregate.size};
  if (storage.read_start(name, aggregate_header_size) != aggregate_header(store.id(), aggregate.id)) {
    throw DamageError{storage.describe(name), " has a damaged header"};
  }
}

}  // namespace sf
