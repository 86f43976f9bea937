#pragma once

#include "commit/writer.hpp"
#include "compact/plan.hpp"
#include "content/chunk_reader.hpp"
#include "content/container.hpp"
#include "pack/dictionary_trainer.hpp"

namespace sf {

/// Copies the live chunks of aggregates to new ones, commits that, and deletes the old.
class Rewriter {
 public:
  Rewriter(Writer& writer, Liveness& liveness, const CompactRequest& request, Observer& observer)
      : writer_{writer},
        liveness_{liveness},
        aggregate_size_{request.aggregate_size},
        observer_{observer},
        has_digests_{writer.store().read([](Bundle& bundle) { return bundle.is_in_format_1(); })},
        chunks_{writer.store()},
        pool_{request.threads} {}

  /// An aggregate with a damaged live chunk is reported and stays. With `spare_directory`, the new one waits
  /// there until the old one has made room.
  void rewrite(std::span<const AggregateInfo> sources, CompactReport& report,
               const std::string& spare_directory = "");

  /// From now on, what uses one of these dictionaries is compressed anew, with one that is trained on live
  /// chunks.
  void replace_dictionaries(const std::vector<DictionaryId>& ids) {
    for (const DictionaryId id : ids) successors_[id];
  }

 private:
  struct Job {
    SliceRow row;
    /// Set if the container is to be compressed anew.
    std::optional<ChunkEncoding> encoding;
    Container copy;
    std::exception_ptr damage;
  };

  std::optional<ChunkEncoding> new_encoding_for(const SliceRow& row);
  void copy(Job& job);
  void follow_rivals(Bundle& bundle);
  bool is_still_right(Bundle& bundle, std::span<const AggregateInfo> sources, const IdSet<ChunkId>& copied);

  Writer& writer_;
  Liveness& liveness_;
  uint64_t aggregate_size_;
  Observer& observer_;
  bool has_digests_;
  std::map<DictionaryId, DictionaryTrainer::Handle> successors_;
  ChunkReader chunks_;
  WorkerPool pool_;
};

/// Deletes aggregates that committed transactions have retired, and returns how many those were.
uint64_t delete_retired(Store& store, std::span<const AggregateId> candidates);

}  // namespace sf
