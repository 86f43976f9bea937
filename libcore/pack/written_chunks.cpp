#include "pack/written_chunks.hpp"

#include "dedup/fingerprint_cache.hpp"

namespace sf {

bool WrittenContainer::holds(ChunkId chunk, std::string_view bytes) const {
  const ChunkPlace& place = table.chunks[provisional_position_of(chunk)];
  thread_local Buffer stored;
  thread_local Buffer plain;
  stored.resize(place.stored);
  if (place.length != bytes.size() || !aggregate->read(offset + place.offset, stored.data(), stored.size()))
    return false;
  plain.resize(place.length);
  return decompress_anywhere(place.codec, stored.view(), dictionary.get(), plain.data(), plain.size()) ==
         bytes;
}

WrittenContainers::Spilled WrittenContainers::spill(std::string_view bytes) {
  spilled_.append(bytes);
  return {spilled_.size() - bytes.size(), bytes.size()};
}

std::string WrittenContainers::read(Spilled spilled) const {
  std::string bytes(spilled.size, '\0');
  spilled_.read(spilled.offset, bytes.data(), bytes.size());
  return bytes;
}

void WrittenContainers::add(const SliceRow& row, std::shared_ptr<const OwnAggregate> aggregate,
                            const Dictionary* dictionary) {
  if (dictionary != nullptr && std::exchange(last_dictionary_id_, dictionary->id()) != dictionary->id())
    last_dictionary_ = spill(dictionary->bytes());
  const uint64_t number = provisional_container_of(row.first);
  if (places_.size() <= number) places_.resize(number + 1);
  places_[number] = {spill(row.table), dictionary != nullptr ? last_dictionary_ : Spilled{}, row.offset,
                     std::move(aggregate)};
}

std::shared_ptr<const WrittenContainer> WrittenContainers::find(ChunkId chunk) {
  const uint64_t number = provisional_container_of(chunk);
  if (auto known = containers_.find(number)) return known;
  const Place& place = places_[number];
  WrittenContainer container{SliceTable::decode(read(place.table)), place.offset, place.aggregate};
  if (place.dictionary.size != 0) {
    const auto known = dictionaries_.find(place.dictionary.offset);
    container.dictionary =
        *(known ? known
                : dictionaries_.insert(place.dictionary.offset,
                                       std::make_shared<Dictionary>(read(place.dictionary)), 1));
  }
  return containers_.insert(number, std::move(container), 1);
}

}  // namespace sf
