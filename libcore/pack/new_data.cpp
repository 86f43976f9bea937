#include "pack/new_data.hpp"

#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"
#include "content/comparison.hpp"
#include "dedup/fingerprint_cache.hpp"

namespace sf {

void NewData::add_hooks(ChunkId container, std::span<const Fingerprint> fingerprints) {
  HooksAdded& added = hooks.emplace_back(HooksAdded{container, {}});
  for (const Hook hook : choose_hooks(fingerprints, stored_hook_sample)) added.keys.push_back(hook.key);
}

void NewData::wait() const {
  for (const auto& aggregate : aggregates) aggregate.get();
}

void ChunkNumbering::begin(Transaction& transaction, const NewData& data) {
  transaction_ = &transaction;
  data_ = &data;
  chunks_.reset();
  Bundle& bundle = transaction.bundle();
  auto order = static_cast<int64_t>(transaction.id().value << 16);
  for (const auto& dictionary : data.dictionaries) {
    const bool is_known = has_dictionary(bundle, dictionary->id());
    TxnId& first_use = first_uses_[dictionary->id()];
    if (!writer_.made(first_use)) first_use = transaction.id();
    // One from before a purge may have samples of what was purged.
    if (last_purge(bundle).txn >
        (dictionary->id() == data.inherited_dictionary ? writer_.start() : first_use))
      throw ConflictError{"a purge is erasing a dictionary that this run was using; run this again"};
    if (is_known) continue;
    transaction.add(DictionaryAdded{dictionary->id(), order++, dictionary->bytes()});
  }
  for (const auto& aggregate : data.aggregates) {
    Writer::add_aggregate(transaction, aggregate.get().info);
    for (SliceRow row : aggregate.get().slices) {
      const uint64_t number = provisional_container_of(row.first);
      if (container_ids_.size() <= number) container_ids_.resize(number + 1);
      row.first = container_ids_[number] =
          std::exchange(transaction.next().chunk, transaction.next().chunk + row.count);
      transaction.add(SliceSet{std::move(row)});
    }
  }
  for (const HooksAdded& hooks : data.hooks)
    transaction.add(HooksAdded{real_id(hooks.container), hooks.keys});
  sound_.emplace(bundle);
  for (const auto& [stored, fresh] : data.replaced) transaction.add(Redirect{stored, checked_id(fresh)});
}

ChunkId ChunkNumbering::real_id(ChunkId chunk) const {
  if (!is_provisional(chunk) || writer_.is_rehearsal()) return chunk;
  return container_ids_[provisional_container_of(chunk)] + provisional_position_of(chunk);
}

ChunkId ChunkNumbering::checked_id(ChunkId chunk) {
  const ChunkId id = real_id(chunk);
  if (writer_.last_rival() && !sound_->contains(id)) {
    throw ConflictError{"another writer dropped chunk ", id, " while it was being reused; run this again"};
  }
  return id;
}

bool ChunkNumbering::is_rivals_copy(ChunkId stored, ChunkId read) {
  if (!writer_.last_rival() || stored < first_new_chunk_ || !sound_->contains(stored)) return false;
  if (!chunks_) chunks_.emplace(writer_.store());
  const ChunkReader::SliceHandle theirs = chunks_->slice_of(stored, transaction_->bundle());
  const ChunkReader::SliceHandle own = chunks_->slice_of(read, transaction_->bundle());
  if (!own || !theirs || own->place(read).checksum != theirs->place(stored).checksum) return false;
  // No other connection knows this one yet.
  chunks_->dictionary(own->dictionary, transaction_->bundle());
  return have_same_bytes(*chunks_, stored, read, own->place(read).length);
}

bool ChunkNumbering::has_content(const Entry& file, uint64_t size, const std::vector<Extent>& extents) {
  if (!file.is_file() || file.attributes.origin || file.size != size) return false;
  return std::ranges::equal(
      find_extents(transaction_->bundle(), file), extents, [&](const Extent& stored, const Extent& read) {
        const auto healed = data_->replaced.find(stored.chunk);
        const ChunkId stored_id = real_id(healed == data_->replaced.end() ? stored.chunk : healed->second);
        return stored.offset == read.offset &&
               (stored_id == real_id(read.chunk) || is_rivals_copy(stored_id, real_id(read.chunk)));
      });
}

void ChunkNumbering::attach(Entry& file, const std::vector<Extent>& extents) {
  file.chunk = {};
  file.extents = {};
  if (extents.size() == 1 && extents[0].length == file.size) {
    file.chunk = checked_id(extents[0].chunk);
  } else if (!extents.empty()) {
    ExtentsAdded group{file.extents = transaction_->next().extent_list.take(), {}};
    for (const Extent& extent : extents) {
      group.extents.push_back({extent.offset, extent.length, checked_id(extent.chunk)});
      if (group.extents.size() < ExtentsAdded::most && &extent != &extents.back()) continue;
      transaction_->add(group);
      group.extents.clear();
    }
  }
}

}  // namespace sf
