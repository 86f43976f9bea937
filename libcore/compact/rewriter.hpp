#pragma once

#include "compact/plan.hpp"
#include "store/chunk_reader.hpp"

namespace sf {

/// Copies the live chunks of aggregates to new ones, commits that, and deletes the old.
class Rewriter {
 public:
  Rewriter(Writer& writer, const CompactionPlan& plan, const CompactRequest& request, Observer& observer)
      : writer_{writer},
        plan_{plan},
        request_{request},
        observer_{observer},
        chunks_{writer.store()},
        pool_{request.threads} {}

  /// An aggregate with a damaged live chunk is reported and stays. With `spare_directory`, the new one waits
  /// there
  /// until the old one has made room.
  void rewrite(std::span<const AggregateInfo> sources, CompactReport& report,
               const std::string& spare_directory = "");

 private:
  struct Job {
    SliceRow row;
    Container copy;
    std::exception_ptr damage;
  };
  void copy_live_chunks(Job& job);
  bool is_still_right(Bundle& bundle, std::span<const AggregateInfo> sources);

  Writer& writer_;
  const CompactionPlan& plan_;
  const CompactRequest& request_;
  Observer& observer_;
  ChunkReader chunks_;
  WorkerPool pool_;
  /// What was live after the last commit of another writer that this one knows of.
  TxnId rechecked_at_;
  std::optional<Liveness> rechecked_;
};

/// Deletes aggregates that committed transactions have retired, and returns how many those were.
uint64_t delete_retired(Store& store, std::span<const AggregateId> candidates);

}  // namespace sf
