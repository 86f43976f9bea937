#include "content/container.hpp"

namespace sf {
namespace {

/// Records the chunk that was just appended to the container's bytes.
void note_chunk(Container& container, ChunkPlace place) {
  place.offset = container.table.data_size();
  place.stored = static_cast<uint32_t>(container.bytes.size()) - place.offset;
  container.table.chunks.push_back(place);
}

std::string digests_of(std::string_view plain, std::span<const ChunkPlace> chunks) {
  std::string digests;
  for (const ChunkPlace& place : chunks) {
    if (place.length != 0) digests += bytes_of(sha256_of(plain.substr(0, place.length)));
    plain.remove_prefix(place.length);
  }
  return digests;
}

void add_digests(Container& container, std::string_view digests) {
  container.bytes.append(digests);
  container.table.digests_checksum = checksum_of(digests);
}

/// Stops trying to compress chunks that look random while that keeps failing.
class Effort {
 public:
  bool is_worth_trying(std::string_view bytes) {
    constexpr unsigned chunks_between_tries = 64;
    if (failures_ == 0 || !looks_random(bytes)) return true;
    return ++failures_ % chunks_between_tries == 0;
  }
  void note(std::string_view bytes, Codec result) {
    if ((failures_ > 0 || result == Codec::raw) && looks_random(bytes))
      failures_ = static_cast<unsigned>(result == Codec::raw);
  }

 private:
  unsigned failures_ = 0;
};

}  // namespace

void fill_container(Container& container, Buffer& plain, std::span<const ChunkPlace> chunks,
                    const ChunkEncoding& encoding) {
  Effort effort;
  // Raw chunks are not copied before one has been compressed, and so never if none is.
  bool is_all_raw = !encoding.has_digests;
  Buffer trial;
  size_t offset = 0;
  for (ChunkPlace place : chunks) {
    const std::string_view bytes = plain.view(offset, place.length);
    const bool tries = encoding.level > 0 && place.length > 0 && effort.is_worth_trying(bytes);
    trial.resize(0);
    place.codec = tries ? compress_chunk(bytes, encoding.level, encoding.dictionary.get(),
                                         is_all_raw ? trial : container.bytes)
                        : Codec::raw;
    if (tries) effort.note(bytes, place.codec);
    if (is_all_raw && place.codec != Codec::raw) {
      is_all_raw = false;
      container.bytes.append(plain.view(0, offset));
      container.bytes.append(trial.view());
    } else if (!is_all_raw && !tries) {
      container.bytes.append(bytes);
    }
    if (is_all_raw) {
      container.table.chunks.push_back(
          {static_cast<uint32_t>(offset), place.length, place.length, place.checksum});
    } else {
      note_chunk(container, place);
    }
    offset += place.length;
  }
  if (is_all_raw) std::swap(container.bytes, plain);
  if (encoding.has_digests) add_digests(container, digests_of(plain.view(), chunks));
}

void fill_solid_container(Container& container, std::string_view plain, std::span<const ChunkPlace> chunks,
                          int level) {
  compress_solid(plain, level, container.bytes);
  container.table = {.chunks = {chunks.begin(), chunks.end()},
                     .frame_size = static_cast<uint32_t>(container.bytes.size()),
                     .frame_level = static_cast<uint32_t>(level)};
}

LiveChunks read_live_chunks(ChunkReader& chunks, const SliceRow& row, const Liveness& liveness) {
  LiveChunks live{Slice{row}};
  const Slice& slice = live.slice;
  Storage& storage = chunks.store().storage();
  const std::string name = aggregate_name(slice.aggregate);
  live.stored.resize(slice.data_size());
  live.stored.resize(storage.read(name, slice.offset, live.stored.data(), live.stored.size()));
  const auto dictionary =
      chunks.store().read([&](Bundle& bundle) { return chunks.dictionary(slice.dictionary, bundle); });
  ContainerDecoder decoder{slice, live.stored.view(), dictionary.get()};
  live.chunks.resize(slice.chunks.size());
  for (size_t at = 0; at < slice.chunks.size(); ++at) {
    const ChunkPlace& place = slice.chunks[at];
    if (place.length == 0 || !liveness.is_live(slice.first + at)) continue;
    const std::optional<std::string_view> bytes = decoder.decode(place);
    if (!bytes) throw DamageError{storage.describe(name), " is damaged at offset ", slice.offset_of(place)};
    live.plain.append(*bytes);
    live.chunks[at] = place;
  }
  return live;
}

Container without_dead_chunks(LiveChunks live, bool has_digests) {
  const Slice& slice = live.slice;
  Container copy;
  if (slice.is_solid()) {
    if (live.plain.size() == slice.decoded_size() && live.stored.size() == slice.frame_size)
      return {std::move(live.stored), slice};
    fill_solid_container(copy, live.plain.view(), live.chunks, static_cast<int>(slice.frame_level));
    return copy;
  }
  copy.bytes.reserve(live.stored.size());
  for (const ChunkPlace& place : live.chunks) {
    copy.bytes.append(live.stored.view(place.offset, place.stored));
    note_chunk(copy, place);
  }
  if (has_digests) add_digests(copy, digests_of(live.plain.view(), live.chunks));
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

void check_digests(Store& store, const Slice& slice) {
  if (!slice.digests_checksum) return;
  const std::string name = aggregate_name(slice.aggregate);
  std::string digests(slice.container_size() - slice.data_size(), '\0');
  store.storage().read_exactly(name, slice.offset + slice.data_size(), digests.data(), digests.size());
  if (checksum_of(digests) != slice.digests_checksum)
    throw DamageError{store.storage().describe(name), " has damaged digests at offset ",
                      slice.offset + slice.data_size()};
}

}  // namespace sf
