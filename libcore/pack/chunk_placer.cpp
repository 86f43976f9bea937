#include "pack/chunk_placer.hpp"

#include "bundle/catalog.hpp"
#include "bundle/nodes.hpp"

namespace sf {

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
  store.read([&](Bundle& bundle) {
    stored_end_ = bundle.state().next.chunk;
    has_format_1_hooks_ = bundle.is_in_format_1() || find_feature(bundle, Feature::upgraded);
  });
  // What is reused must be in the store now, which a lasting cache cannot tell.
  if (store.address().cache.directory.empty()) chunks_.allow_copies();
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
    piece.chunk = extent->chunk;
    piece.has_previous_chunk = true;
  }
}

// Filling the index reads every fingerprint in the store. It waits until the run has done work of a like
// order.
bool ChunkPlacer::is_worth_filling_index() const {
  const uint64_t stored = stored_end_.value - 1;
  if (options_.index.sample != 0) return true;
  if (stored / stored_hook_sample * SparseIndex::bytes_per_hook > options_.index.index_memory() / 2)
    return false;
  // However few its chunks, a container is a row to decode.
  constexpr uint64_t always_cheap = 32;
  const uint64_t allowance = work_done_ * 256;
  if (stored > allowance && stored > always_cheap * max_container_chunks) return false;
  const uint64_t affordable = always_cheap + allowance / 256;
  return store_.read([&](Bundle& bundle) { return count_slices(bundle, affordable + 1); }) <= affordable;
}

std::vector<ChunkId> ChunkPlacer::match(std::span<const Fingerprint> batch, std::span<const Piece> pieces,
                                        std::string_view data) {
  work_done_ += batch.size() + data.size() / (4 * KiB);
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
      const auto suggest = [&](uint64_t key) { suggested.append_range(containers_with_hook(bundle, key)); };
      for (const Piece& piece : pieces) {
        if (piece.chunk) continue;
        suggest(hook_key(piece.fingerprint()));
        if (has_format_1_hooks_) suggest(format_1_hook_key(data.substr(piece.position, piece.length)));
      }
    });
  }
  return matcher_.match(batch, std::move(suggested));
}

ChunkId ChunkPlacer::store_new(const Piece& piece, std::string_view data) {
  const std::string_view bytes = data.substr(piece.position, piece.length);
  ChunkId unshared;
  ChunkId& chunk = options_.dedup ? unindexed_[piece.fingerprint()] : unshared;
  if (!chunk || !containers_.holds(chunk, bytes)) {
    chunk = containers_.add(bytes, piece.checksum, piece.large);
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

std::vector<ChunkPlacer::Reuse> ChunkPlacer::place(std::span<Piece> pieces, std::string_view data) {
  std::vector<Fingerprint> batch;
  for (const Piece& piece : pieces) {
    if (!piece.chunk && options_.dedup) batch.push_back(piece.fingerprint());
  }
  const std::vector<ChunkId> matches = batch.empty() ? std::vector<ChunkId>{} : match(batch, pieces, data);
  auto matched = matches.begin();
  std::vector<Reuse> reuses;
  for (size_t at = 0; at < pieces.size(); ++at) {
    Piece& piece = pieces[at];
    report_.bytes_read += piece.length;
    report_.duplicate_bytes += piece.length;
    if (!piece.chunk && options_.dedup) piece.chunk = *matched++;
    if (piece.chunk && !is_provisional(piece.chunk)) {
      if (writer_ != nullptr && !store_.is_remote()) claim_aggregate_of(piece.chunk);
      reuses.push_back({at});
    } else if (auto written = piece.chunk ? containers_.find_written(piece.chunk) : nullptr) {
      reuses.push_back({at, std::move(written)});
    } else if (!piece.chunk || !containers_.holds(piece.chunk, data.substr(piece.position, piece.length))) {
      piece.chunk = store_new(piece, data);
    }
  }
  return reuses;
}

void ChunkPlacer::compare(std::span<const Piece> pieces, std::string_view data, std::span<Reuse> reuses) {
  thread_local Buffer stored;
  stored.resize(data.size());
  std::vector<ChunkRead> reads;
  for (const Reuse& reuse : reuses) {
    const Piece& piece = pieces[reuse.piece];
    if (!reuse.container) reads.push_back({piece.chunk, piece.length, stored.data() + piece.position});
  }
  chunks_.read(reads);
  auto read = reads.begin();
  for (Reuse& reuse : reuses) {
    const Piece& piece = pieces[reuse.piece];
    const std::string_view bytes = data.substr(piece.position, piece.length);
    reuse.is_unreadable = !reuse.container && read++->error;
    reuse.is_equal = reuse.container
                         ? reuse.container->holds(piece.chunk, bytes)
                         : !reuse.is_unreadable && stored.view(piece.position, piece.length) == bytes;
  }
}

void ChunkPlacer::settle(std::span<Piece> pieces, std::string_view data, std::span<const Reuse> reuses) {
  for (const Reuse& reuse : reuses) {
    Piece& piece = pieces[reuse.piece];
    const ChunkId offered = piece.chunk;
    if (reuse.is_equal && !lost_.contains(offered)) continue;
    const auto healed = healed_.find(offered);
    const bool has_fresh_copy = healed != healed_.end() &&
                                containers_.holds(healed->second, data.substr(piece.position, piece.length));
    piece.chunk = has_fresh_copy ? healed->second : store_new(piece, data);
    // Where the bytes are lost, the path and the offset must agree as well as the length and the checksum.
    if (reuse.is_equal || (reuse.is_unreadable && piece.has_previous_chunk))
      healed_.try_emplace(offered, piece.chunk);
  }
}

NewData ChunkPlacer::cut() {
  NewData data = containers_.cut();
  data.replaced = std::exchange(healed_, {});
  return data;
}

ContentReport ChunkPlacer::report() const {
  ContentReport report = report_;
  report.index = matcher_.report();
  if (!index_filled_ && options_.dedup && work_done_ > 0) report.index.sample = stored_hook_sample;
  return report;
}

}  // namespace sf
