#include "dedup/fingerprint_cache.hpp"

#include "base/ordered_queue.hpp"
#include "bundle/catalog.hpp"

namespace sf {

void FingerprintCache::add_provisional(ChunkId first, std::span<const Fingerprint> fingerprints) {
  const uint64_t number = provisional_container_of(first);
  if (provisional_places_.size() <= number) provisional_places_.resize(number + 1);
  provisional_places_[number] = {provisional_.size(), fingerprints.size()};
  provisional_.append({reinterpret_cast<const char*>(fingerprints.data()), fingerprints.size_bytes()});
}

std::vector<Fingerprint> FingerprintCache::load(ChunkId first) {
  if (is_provisional(first)) {
    const auto [offset, count] = provisional_places_[provisional_container_of(first)];
    std::vector<Fingerprint> fingerprints(count);
    provisional_.read(offset, reinterpret_cast<char*>(fingerprints.data()), count * sizeof(Fingerprint));
    return fingerprints;
  }
  const ChunkReader::SliceHandle slice = chunks_.glance_at_slice(first);
  return slice && slice->first == first ? fingerprints_of(slice->chunks) : std::vector<Fingerprint>{};
}

FingerprintCache::Fingerprints FingerprintCache::of_container(ChunkId first) {
  if (Fingerprints known = cache_.find(first.value)) return known;
  ++loads_;
  std::vector<Fingerprint> loaded = load(first);
  const size_t weight = (loaded.size() + 4) * sizeof(Fingerprint);
  return cache_.insert(first.value, std::move(loaded), weight);
}

void scan_fingerprints(ChunkReader& chunks, WorkerPool& pool, ChunkId end,
                       const std::function<void(const Slice&, std::vector<Fingerprint>&)>& visit) {
  struct Job {
    SliceRow row;
    std::optional<Slice> slice;
    std::vector<Fingerprint> fingerprints;
  };
  OrderedQueue<Job> queue{
      pool, 64, [&](Job& job) { job.fingerprints = fingerprints_of(job.slice.emplace(job.row).chunks); },
      [&](Job& job) { visit(*job.slice, job.fingerprints); }};
  for (ChunkId after;;) {
    std::optional<SliceRow> row =
        chunks.store().read([&](Bundle& bundle) { return next_slice(bundle, after); });
    if (!row || row->first >= end || row->first <= after) break;
    after = row->first;
    queue.submit({.row = std::move(*row)}, 1);
  }
  queue.drain();
}

}  // namespace sf
