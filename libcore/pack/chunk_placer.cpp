#include "pack/chunk_placer.hpp"

#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"

namespace sf {
namespace {

constexpr uint64_t always_cheap_containers = 32;

}  // namespace

ChunkPlacer::ChunkPlacer(Store& store, Writer* writer, WorkerPool& pool, const ContentOptions& options)
    : store_{store},
      writer_{writer},
      pool_{pool},
      options_{options},
      chunks_{store},
      cache_{chunks_, options.index.cache_memory()},
      matcher_{cache_, options.index},
      containers_{writer, pool, options.level, options.aggregate_size,
                  [this](ChunkId first, std::span<const Fingerprint> fingerprints) {
                    if (!options_.dedup) return;
                    cache_.add_provisional(first, fingerprints);
                    matcher_.add_container(first, fingerprints);
                    newly_indexed_.push_back(first);
                  }} {
  stored_end_ = store.read([](Bundle& bundle) { return bundle.state().next.chunk; });
}

void ChunkPlacer::try_previous(const StoredContent& previous, std::span<Piece> pieces) {
  auto& [list, extents] = previous_extents_;
  if (pieces.empty() || (!previous.chunk && !previous.extents)) return;
  if (previous.chunk) {
    previous_extents_ = {{}, {{0, static_cast<uint32_t>(previous.size), previous.chunk}}};
  } else if (previous.extents != list) {
    try {
      extents = store_.read([&](Bundle& bundle) {
        return find_extents(bundle, {.size = previous.size, .extents = previous.extents});
      });
    } catch (const MissingError&) {
      return;
    }
    list = previous.extents;
  }
  for (Piece& piece : pieces) {
    const auto extent = std::ranges::lower_bound(extents, piece.offset, {}, &Extent::offset);
    if (extent == extents.end() || extent->offset != piece.offset || extent->length != piece.length) continue;
    const ChunkReader::SliceHandle slice = chunks_.slice_of(extent->chunk);
    if (!slice || !slice->holds(extent->chunk) || slice->place(extent->chunk).checksum != piece.checksum)
      continue;
    // Where the fingerprint is lost with the chunk, the path, offset, length and checksum are what tell that
    // this is it.
    const std::optional<Fingerprint> known = cache_.of_chunk(extent->chunk);
    if (!known) lost_.look_at_aggregates();
    if (known ? *known == piece.fingerprint : lost_.contains(extent->chunk)) piece.chunk = extent->chunk;
  }
}

// Filling the index reads every fingerprint in the store. It waits until the run has done work of a like
// order.
bool ChunkPlacer::is_worth_filling_index() const {
  const uint64_t stored = stored_end_.value - 1;
  if (options_.index.sample != 0) return true;
  if (stored / stored_hook_sample * SparseIndex::bytes_per_hook > options_.index.index_memory() / 2)
    return false;
  // However few its chunks, a container is a read of its own.

  const uint64_t allowance = work_done_ * (store_.is_remote() ? 64 : 256);
  const uint64_t for_free = store_.is_remote() ? 0 : always_cheap_containers;
  if (stored > allowance && stored > for_free * max_container_chunks) return false;
  const uint64_t affordable = for_free + allowance / 256;
  return store_.read([&](Bundle& bundle) { return count_slices(bundle, affordable + 1); }) <= affordable;
}

// The bundle has the chunks' checksums, which tell the containers that are worth a request.
void ChunkPlacer::suggest_by_checksum(std::span<const Piece> pieces, Bundle& bundle,
                                      std::vector<ChunkId>& suggested) {
  if (!containers_by_checksum_) {
    containers_by_checksum_.emplace();
    const bool is_small = count_slices(bundle, always_cheap_containers + 1) <= always_cheap_containers;
    for (auto row = is_small ? next_slice(bundle, {}) : std::nullopt; row;
         row = next_slice(bundle, row->first)) {
      const Slice slice{*row};
      for (const ChunkPlace& place : slice.chunks)
        containers_by_checksum_->emplace(place.checksum, row->first);
    }
  }
  for (const Piece& piece : pieces) {
    const auto [first, end] = containers_by_checksum_->equal_range(piece.checksum);
    for (auto found = first; found != end && !piece.chunk; ++found) suggested.push_back(found->second);
  }
}

std::vector<ChunkId> ChunkPlacer::match(std::span<const Fingerprint> batch, std::span<const Piece> pieces,
                                        uint64_t bytes) {
  work_done_ += batch.size() + bytes / (4 * KiB);
  if (!index_filled_ && is_worth_filling_index()) {
    index_filled_ = true;
    scan_fingerprints(chunks_, pool_, stored_end_,
                      [&](const Slice& slice, std::vector<Fingerprint>& fingerprints) {
                        matcher_.add_container(slice.first, fingerprints);
                      });
  }
  if (!newly_indexed_.empty()) {
    std::erase_if(unindexed_, [&](const auto& known) {
      return std::ranges::any_of(newly_indexed_,
                                 [&](ChunkId first) { return known.second - first < max_container_chunks; });
    });
    newly_indexed_.clear();
  }
  std::vector<ChunkId> suggested;
  if (!index_filled_) {
    store_.read([&](Bundle& bundle) {
      for (const Fingerprint& fingerprint : batch)
        std::ranges::copy(containers_with_hook(bundle, hook_key(fingerprint)), std::back_inserter(suggested));
      if (store_.is_remote()) suggest_by_checksum(pieces, bundle, suggested);
    });
  }
  return matcher_.match(batch, std::move(suggested));
}

ChunkId ChunkPlacer::store_new(const Piece& piece, std::string_view data) {
  ChunkId unshared;
  ChunkId& chunk = options_.dedup ? unindexed_[piece.fingerprint] : unshared;
  if (!chunk) {
    chunk = containers_.add(data.substr(piece.position, piece.length), piece.fingerprint, piece.checksum,
                            piece.large);
    report_.duplicate_bytes -= piece.length;
  }
  return chunk;
}

// A compaction would drop a chunk that no version uses yet, and a pipe cannot be read again.
void ChunkPlacer::claim_aggregate_of(ChunkId chunk) {
  for (ChunkReader::SliceHandle slice;
       (slice = chunks_.slice_of(chunk)) && claimed_.insert(slice->aggregate);) {
    writer_->claims().claim(slice->aggregate);
    // It may have been compacted since this run looked.
    if (!store_.read([&](Bundle& bundle) { return has_aggregate(bundle, slice->aggregate); }))
      chunks_.forget();
  }
}

std::vector<ChunkRead> ChunkPlacer::place(std::span<Piece> pieces, std::string_view data) {
  std::vector<Fingerprint> batch;
  for (const Piece& piece : pieces) {
    if (!piece.chunk && options_.dedup) batch.push_back(piece.fingerprint);
  }
  const std::vector<ChunkId> matches =
      batch.empty() ? std::vector<ChunkId>{} : match(batch, pieces, data.size());
  auto matched = matches.begin();
  std::vector<ChunkRead> reads;
  for (Piece& piece : pieces) {
    report_.bytes_read += piece.length;
    report_.duplicate_bytes += piece.length;
    if (!piece.chunk && options_.dedup) piece.chunk = *matched++;
    if (!piece.chunk) piece.chunk = store_new(piece, data);
    if (!is_provisional(piece.chunk) && !verified_.contains(piece.chunk))
      reads.push_back({piece.chunk, piece.length});
  }
  std::ranges::sort(reads, {}, &ChunkRead::chunk);
  reads.erase(std::ranges::unique(reads, {}, &ChunkRead::chunk).begin(), reads.end());
  if (writer_ != nullptr && !store_.is_remote()) {
    for (const ChunkRead& read : reads) claim_aggregate_of(read.chunk);
  }
  return reads;
}

void ChunkPlacer::settle(std::span<Piece> pieces, std::string_view data, std::span<const ChunkRead> reads) {
  for (const ChunkRead& read : reads) {
    if (!read.error && !lost_.contains(read.chunk)) verified_.insert(read.chunk);
  }
  for (Piece& piece : pieces) {
    if (is_provisional(piece.chunk) || verified_.contains(piece.chunk)) continue;
    ChunkId& fresh = healed_[piece.chunk];
    if (!fresh) fresh = store_new(piece, data);
    piece.chunk = fresh;
  }
}

NewData ChunkPlacer::cut() {
  NewData data = containers_.cut();
  data.healed = std::exchange(healed_, {});
  return data;
}

ContentReport ChunkPlacer::report() const {
  ContentReport report = report_;
  report.index = matcher_.report();
  if (!index_filled_ && options_.dedup && work_done_ > 0) report.index.sample = stored_hook_sample;
  return report;
}

}  // namespace sf
