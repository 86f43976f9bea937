#include "dedup/dedup.hpp"

#include "base/ordered_queue.hpp"
#include "bundle/catalog.hpp"
#include "commit/writer.hpp"
#include "content/comparison.hpp"
#include "content/liveness.hpp"
#include "io/sorter.hpp"

namespace sf {
namespace {

struct Duplicate {
  ChunkId copy;
  ChunkId original;
  uint32_t length = 0;
  uint32_t stored = 0;
};

class DuplicateSearch {
 public:
  DuplicateSearch(Store& store, const DedupRequest& request, Observer& observer)
      : request_{request},
        observer_{observer},
        chunks_{store},
        pool_{request.threads},
        liveness_{store.read([&](Bundle& bundle) {
          end_ = bundle.state().next.chunk;
          for (const ChunkId chunk : quarantined_in(bundle, {}, end_.value)) unusable_.insert(chunk);
          return Liveness{bundle, {}};
        })},
        by_original_{std::make_unique<Sorter>(request.options.memory / 8)} {}

  /// Fills `verified` with the duplicates whose bytes were compared.
  DedupReport run(SpillBuffer& verified) {
    if (request_.exact) {
      search_by_sorting();
    } else {
      search_by_index();
    }
    while (by_original_->count() > 0) verify(verified);
    return report_;
  }

 private:
  using Visit = std::function<void(const Slice&, std::vector<Fingerprint>&)>;

  /// The fingerprints of chunks that no version uses are zeroed.
  void scan_live(const Visit& visit) {
    scan_fingerprints(chunks_, pool_, end_, [&](const Slice& slice, std::vector<Fingerprint>& fingerprints) {
      for (size_t at = 0; at < fingerprints.size(); ++at) {
        if (!liveness_.is_live(slice.first + at)) fingerprints[at] = {};
        report_.chunks += static_cast<uint64_t>(fingerprints[at] != Fingerprint{});
      }
      visit(slice, fingerprints);
      observer_.advance(fingerprints.size(), slice.data_size());
    });
  }

  void found(const Duplicate& duplicate) {
    std::string record;
    append_sortable(record, duplicate.original.value);
    by_original_->add(record += bytes_of(duplicate));
    unusable_.insert(duplicate.copy);
  }

  void search_by_index() {
    FingerprintCache cache{chunks_, request_.options.cache_memory()};
    Matcher matcher{cache, request_.options};
    const auto usable = [&](ChunkId chunk) { return liveness_.is_live(chunk) && !unusable_.contains(chunk); };
    std::unordered_map<Fingerprint, ChunkId> within;
    scan_live([&](const Slice& slice, std::vector<Fingerprint>& fingerprints) {
      const std::vector<ChunkId> matches = matcher.match(fingerprints, {}, usable);
      within.clear();
      for (size_t at = 0; at < fingerprints.size(); ++at) {
        const ChunkId chunk = slice.first + at;
        if (fingerprints[at] == Fingerprint{} || !usable(chunk)) continue;
        const ChunkId original =
            matches[at] ? matches[at] : within.try_emplace(fingerprints[at], chunk).first->second;
        if (original == chunk) continue;
        found({chunk, original, slice.chunks[at].length,
               static_cast<uint32_t>(slice.chunks[at].stored + slice.digest_size())});
        fingerprints[at] = {};
      }
      matcher.add_container(slice.first, fingerprints);
    });
    report_.index = matcher.report();
  }

  void search_by_sorting() {
    // The sorter's vectors may hold twice what they use.
    const uint64_t budget = request_.options.memory / 4;
    Sorter sorted{budget};
    std::string record;
    scan_live([&](const Slice& slice, std::vector<Fingerprint>& fingerprints) {
      ++report_.index.containers_loaded;
      for (size_t at = 0; at < fingerprints.size(); ++at) {
        if (fingerprints[at] == Fingerprint{} || unusable_.contains(slice.first + at)) continue;
        const Duplicate chunk{slice.first + at,
                              {},
                              slice.chunks[at].length,
                              static_cast<uint32_t>(slice.chunks[at].stored + slice.digest_size())};
        record = bytes_of(fingerprints[at]);
        append_sortable(record, chunk.copy.value);
        sorted.add(record += bytes_of(chunk));
      }
    });
    report_.index.memory = std::min(budget, sorted.count() * record.size());
    Fingerprint current{};
    ChunkId original;
    while (const auto next = sorted.next()) {
      auto chunk = load<Duplicate>(next->data() + next->size() - sizeof(Duplicate));
      if (const auto fingerprint = load<Fingerprint>(*next);
          std::exchange(current, fingerprint) != fingerprint) {
        original = chunk.copy;
      } else {
        chunk.original = original;
        found(chunk);
      }
    }
  }

  /// Copies that differ from their original may still be equal to each other, so they become the next round's
  /// candidates.
  void verify(SpillBuffer& verified) {
    struct Job {
      std::vector<Duplicate> duplicates;
      std::vector<ChunkPair> pairs;
      uint64_t bytes = 0;
    };
    const std::unique_ptr<Sorter> candidates =
        std::exchange(by_original_, std::make_unique<Sorter>(request_.options.memory / 8));
    Duplicate first_refused;
    const auto accept = [&](Job& job) {
      for (size_t at = 0; at < job.pairs.size(); ++at) {
        Duplicate& duplicate = job.duplicates[at];
        const ChunkPair& pair = job.pairs[at];
        if (pair.are_equal) {
          verified.add_record(bytes_of(duplicate));
          ++report_.duplicate_chunks;
          report_.duplicate_bytes += duplicate.length;
          report_.duplicate_stored_bytes += duplicate.stored;
        } else if (pair.error_of_other) {
          observer_.damaged(concat("chunk ", pair.other), message_of(pair.error_of_other));
        } else if (first_refused.original == duplicate.original) {
          duplicate.original = first_refused.copy;
          found(duplicate);
        } else {
          first_refused = duplicate;
          if (pair.error_of_one) observer_.damaged(concat("chunk ", pair.one), message_of(pair.error_of_one));
        }
      }
    };
    OrderedQueue<Job> queue{pool_, 32 * MiB, [&](Job& job) { compare_chunks(chunks_, job.pairs); }, accept};
    Job job;
    while (const auto record = candidates->next()) {
      const Duplicate& duplicate =
          job.duplicates.emplace_back(load<Duplicate>(record->data() + sizeof(uint64_t)));
      job.pairs.push_back({duplicate.original, duplicate.copy, duplicate.length});
      if (const uint64_t bytes = job.bytes += 2 * uint64_t{duplicate.length} + KiB; bytes >= 2 * MiB)
        queue.submit(std::exchange(job, {}), bytes);
    }
    queue.drain_with(std::move(job));
  }

  const DedupRequest& request_;
  Observer& observer_;
  ChunkReader chunks_;
  WorkerPool pool_;
  ChunkId end_;
  IdSet<ChunkId> unusable_;
  Liveness liveness_;
  std::unique_ptr<Sorter> by_original_;
  DedupReport report_;
};

}  // namespace

DedupReport deduplicate(Store& store, const DedupRequest& request, Observer& observer) {
  std::optional<Writer> writer;
  if (!request.dry_run) writer.emplace(store, Writer::ReserveUse::spend, Turn::maintenance());
  store.check_pairing();
  SpillBuffer duplicates;
  DedupReport report = DuplicateSearch{store, request, observer}.run(duplicates);
  if (!writer) return report;
  report.txn = writer->commit("dedup", [&](Transaction& transaction) {
    SoundChunks sound{transaction.bundle()};
    for (SpillBuffer::RecordReader records = duplicates.records(); const auto record = records.next();) {
      const auto duplicate = load<Duplicate>(*record);
      if (!writer->last_rival() || sound.contains(duplicate.original))
        transaction.add(Redirect{duplicate.copy, duplicate.original});
    }
  });
  return report;
}

}  // namespace sf
