#include "compact/rewriter.hpp"

#include <set>

#include "base/ordered_queue.hpp"
#include "bundle/catalog.hpp"

namespace sf {

uint64_t delete_retired(Store& store, std::span<const AggregateId> candidates) {
  std::vector<AggregateId> retired;
  store.read([&](Bundle& bundle) {
    std::ranges::copy_if(candidates, std::back_inserter(retired), [&](AggregateId id) {
      return is_retired(bundle, id) && !has_aggregate(bundle, id);
    });
  });
  if (retired.empty()) return 0;
  // The writer of the transaction that retired them may have died before it synced.
  store.storage().sync(segments_folder);
  std::vector<std::string> names;
  std::ranges::transform(retired, std::back_inserter(names), aggregate_name);
  store.storage().remove_all(names);
  return retired.size();
}

void Rewriter::follow_rivals(Bundle& bundle) {
  if (!liveness_.catch_up(writer_.store().log(), bundle, [&](TxnId txn) { return writer_.made(txn); }))
    liveness_ = Liveness{bundle, {}};
}

// Another writer may have moved these chunks first, or may have come to use one that was dead.
bool Rewriter::is_still_right(Bundle& bundle, std::span<const AggregateInfo> sources,
                              const IdSet<ChunkId>& copied) {
  follow_rivals(bundle);
  for (const AggregateInfo& source : sources) {
    if (!has_aggregate(bundle, source.id) || writer_.claims().is_claimed_by_another(source.id)) return false;
    for (const SliceRow& row : slices_in(bundle, source.id)) {
      for (ChunkId chunk = row.first; chunk < row.first + row.count; chunk.take()) {
        if (liveness_.is_live(chunk) && !copied.contains(chunk)) return false;
      }
    }
  }
  return true;
}

std::optional<ChunkEncoding> Rewriter::new_encoding_for(const SliceRow& row) {
  const auto successor = successors_.find(row.dictionary);
  if (successor == successors_.end()) return std::nullopt;
  try {
    if (!successor->second) {
      LiveChunks live = read_live_chunks(chunks_, row, liveness_);
      std::erase_if(live.chunks, [](const ChunkPlace& place) { return place.length == 0; });
      successor->second = DictionaryTrainer{nullptr}.dictionary_for(
          live.plain.view(), live.chunks,
          live.chunks.size() > row.count / 2 && row.count > max_container_chunks / 8);
    }
  } catch (const DamageError&) {
    // Copying it reports that.
    return std::nullopt;
  }
  return ChunkEncoding{.dictionary = successor->second};
}

void Rewriter::copy(Job& job) {
  try {
    LiveChunks live = read_live_chunks(chunks_, job.row, liveness_);
    if (job.encoding) {
      fill_container(job.copy, live.plain, live.chunks, *job.encoding);
      job.row.dictionary = job.encoding->dictionary ? job.encoding->dictionary->id() : DictionaryId{};
    } else {
      job.copy = without_dead_chunks(std::move(live), has_digests_);
    }
    if (!job.copy.table.has_compressed_chunk()) job.row.dictionary = {};
  } catch (const DamageError&) {
    job.damage = std::current_exception();
  }
}

void Rewriter::rewrite(std::span<const AggregateInfo> sources, CompactReport& report,
                       const std::string& spare_directory) {
  Store& store = writer_.store();
  follow_rivals(*store.borrow());
  IdSet<ChunkId> copied;
  AggregateWriter output{writer_, aggregate_size_, sources[0].large, spare_directory};
  std::map<AggregateId, std::exception_ptr> damaged;
  std::map<ChunkId, AggregateId> copied_from;
  std::map<DictionaryId, DictionaryTrainer::Handle> trained;
  OrderedQueue<Job> queue{pool_, 16, [&](Job& job) { copy(job); },
                          [&](Job& job) {
                            if (job.damage) return void(damaged.emplace(job.row.aggregate, job.damage));
                            if (job.encoding && job.row.dictionary)
                              trained[job.row.dictionary] = job.encoding->dictionary;
                            output.add(job.copy, job.row.first, job.row.dictionary);
                            copied_from[job.row.first] = job.row.aggregate;
                            observer_.advance(job.copy.table.present(), job.copy.bytes.size());
                          }};
  for (const AggregateInfo& source : sources) {
    for (SliceRow& row : store.read([&](Bundle& bundle) { return slices_in(bundle, source.id); })) {
      bool has_live = false;
      for (ChunkId chunk = row.first; chunk < row.first + row.count; chunk.take())
        has_live |= liveness_.is_live(chunk) && copied.insert(chunk);
      if (has_live) queue.submit({row, new_encoding_for(row)}, 1);
    }
  }
  queue.drain();
  std::vector<WrittenAggregate> written;
  for (const auto& aggregate : output.finish()) written.push_back(aggregate.get());

  // Most of this is better done before the lock is taken.
  follow_rivals(*store.borrow());
  bool moved = false;
  writer_.commit("compact", [&](Transaction& transaction) {
    Bundle& bundle = transaction.bundle();
    const auto is_usable = [&](const WrittenAggregate& aggregate) {
      return !is_retired(bundle, aggregate.info.id) &&
             std::ranges::all_of(aggregate.slices, [&](const SliceRow& row) {
               const std::optional<SliceRow> now = find_slice(bundle, row.first);
               return now && now->first == row.first && now->aggregate == copied_from[row.first];
             });
    };
    moved = is_still_right(bundle, sources, copied) && std::ranges::all_of(written, is_usable);
    for (const auto& [id, dictionary] : trained) {
      // Training on what is left may give the very dictionary of before the purge, which that proves clean.
      if (moved &&
          (!has_dictionary(bundle, id) || std::ranges::contains(dictionaries_before_purge(bundle), id)))
        transaction.add(
            DictionaryAdded{id, static_cast<int64_t>(transaction.id().value << 16), dictionary->bytes()});
    }
    for (const WrittenAggregate& aggregate : written) {
      if (moved) {
        Writer::add_aggregate(transaction, aggregate.info);
        for (const SliceRow& row : aggregate.slices) transaction.add(SliceSet{row});
      } else if (!is_retired(bundle, aggregate.info.id) && !has_aggregate(bundle, aggregate.info.id)) {
        transaction.add(AggregatesRetired{aggregate.info.id, aggregate.info.id});
      }
    }
    for (const AggregateInfo& source : sources) {
      if (moved && !damaged.contains(source.id)) transaction.add(AggregatesRetired{source.id, source.id});
    }
  });

  std::vector<AggregateId> touched;
  uint64_t before = 0;
  uint64_t after = 0;
  for (const AggregateInfo& source : sources) {
    touched.push_back(source.id);
    if (!damaged.contains(source.id)) before += source.size;
  }
  for (const WrittenAggregate& aggregate : written) {
    touched.push_back(aggregate.info.id);
    after += aggregate.info.size;
  }
  delete_retired(store, touched);
  if (!moved) return;
  for (const WrittenAggregate& aggregate : written)
    store.storage().bring_home(aggregate_name(aggregate.info.id));
  for (const auto& [id, damage] : damaged)
    observer_.damaged(concat("aggregate ", id), concat(message_of(damage), "; sfcheck names its files"));
  report.aggregates_rewritten += sources.size() - damaged.size();
  report.aggregates_written += written.size();
  report.bytes_copied += after;
  report.bytes_freed += before - std::min(before, after);
}

}  // namespace sf
