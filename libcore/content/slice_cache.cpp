#include "content/slice_cache.hpp"

#include <malloc.h>

namespace sf {
namespace {

/// With what a slice takes beside its places.
size_t weight_of(const Slice& slice) {
  return slice.chunks.size() + 8;
}

}  // namespace

SliceCache::Handle SliceCache::find(ChunkId chunk) const {
  const std::lock_guard lock{mutex_};
  const auto after = slices_.upper_bound(chunk);
  return after != slices_.begin() && std::prev(after)->second->spans(chunk) ? std::prev(after)->second
                                                                            : nullptr;
}

void SliceCache::add(const Handle& slice) {
  const std::lock_guard lock{mutex_};
  spilled_.erase(slice->first);
  const auto [at, added] = slices_.insert_or_assign(slice->first, slice);
  if (added) chunks_ += weight_of(*slice);
  while (chunks_ > most_chunks_ && slices_.size() > 1) {
    const auto victim = std::next(at) == slices_.end() ? slices_.begin() : std::next(at);
    chunks_ -= weight_of(*victim->second);
    evicted_.insert(victim->first);
    slices_.erase(victim);
  }
}

SliceCache::Handle SliceCache::find_part(ChunkId chunk) const {
  if (Handle whole = find(chunk)) return whole;
  std::unique_lock lock{mutex_};
  const auto after = spilled_.upper_bound(chunk);
  if (after == spilled_.begin()) return nullptr;
  const auto& [first, spilled] = *std::prev(after);
  if (chunk - first >= spilled.count) return nullptr;
  const uint64_t position = spilled.position + (chunk - first) * sizeof(ChunkPlace);
  auto part = std::make_shared<Slice>(spilled.outline);
  const std::shared_ptr<const File> file = file_;
  lock.unlock();
  part->first = chunk;
  auto* place = reinterpret_cast<char*>(&part->chunks.emplace_back());
  return file->read_at(position, place, sizeof(ChunkPlace)) == sizeof(ChunkPlace) ? part : nullptr;
}

void SliceCache::add_for_parts(const Handle& slice) {
  std::unique_lock lock{mutex_};
  // A reader that goes through the store in order never comes back, and so writes nothing.
  const bool has_come_back = evicted_.contains(slice->first) && !slices_.contains(slice->first);
  if (has_come_back && can_spill_ && !slice->is_solid() && spill(*slice)) return;
  lock.unlock();
  add(slice);
}

bool SliceCache::spill(const Slice& slice) {
  const std::string_view places{reinterpret_cast<const char*>(slice.chunks.data()),
                                slice.chunks.size() * sizeof(ChunkPlace)};
  try {
    if (!file_) file_ = std::make_shared<const File>(File::temporary());
    file_->write_at(file_size_, places);
  } catch (const Error&) {
    can_spill_ = false;
    return false;
  }
  Spilled spilled{slice, slice.chunks.size(), file_size_};
  spilled.outline.chunks = std::vector<ChunkPlace>{};
  spilled_.insert_or_assign(slice.first, std::move(spilled));
  file_size_ += places.size();
  return true;
}

void SliceCache::clear() {
  const std::lock_guard lock{mutex_};
  slices_.clear();
  // Other threads have allocated them, so this one could not use that memory again.
  if (std::exchange(chunks_, 0) * sizeof(ChunkPlace) > 32 * MiB) ::malloc_trim(0);
  evicted_.clear();
  spilled_.clear();
  file_.reset();
  file_size_ = 0;
  can_spill_ = true;
}

}  // namespace sf
