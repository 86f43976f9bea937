#pragma once

#include "commit/writer.hpp"
#include "compact/plan.hpp"
#include "content/chunk_reader.hpp"
#include "content/container.hpp"

namespace sf {

/// Copies the live chunks of aggregates to new ones, commits that, and deletes the old.
class Rewriter {
 public:
  Rewriter(Writer& writer, Liveness& liveness, const CompactRequest& request, Observer& observer)
      : writer_{writer},
        liveness_{liveness},
        aggregate_size_{request.aggregate_size},
        observer_{observer},
        chunks_{writer.store()},
        pool_{request.threads} {}

  /// An aggregate with a damaged live chunk is reported and stays. With `spare_directory`, the new one waits
  /// there until the old one has made room.
  void rewrite(std::span<const AggregateInfo> sources, CompactReport& report,
               const std::string& spare_directory = "");

 private:
  struct Job {
    SliceRow row;
    Container copy;
    std::exception_ptr damage;
  };

  void follow_rivals(Bundle& bundle);
  bool is_still_right(Bundle& bundle, std::span<const AggregateInfo> sources, const IdSet<ChunkId>& copied);

  Writer& writer_;
  Liveness& liveness_;
  uint64_t aggregate_size_;
  Observer& observer_;
  ChunkReader chunks_;
  WorkerPool pool_;
};

/// Deletes aggregates that committed transactions have retired, and returns how many those were.
uint64_t delete_retired(Store& store, std::span<const AggregateId> candidates);

}  // namespace sf
