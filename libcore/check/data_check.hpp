#pragma once

#include <map>

#include "base/id_set.hpp"
#include "check/check.hpp"

namespace sf {

struct DataFaults {
  /// Chunks that could not be read, in runs that have one cause.
  struct Run {
    uint64_t count;
    std::string cause;
  };
  std::map<ChunkId, Run> chunks;
  /// Aggregates with a wrong header, size or digests.
  std::map<AggregateId, std::string> envelopes;

  /// `container` is the first chunk of its own. Another container may have failed for another cause.
  void add(ChunkId chunk, ChunkId container, std::string cause);
  /// Null if the chunk is sound.
  const std::string* cause_of(ChunkId chunk) const;
};

/// Looks at every aggregate, and counts it in `report`.
DataFaults check_data(Store& store, const CheckRequest& request, CheckReport& report, Observer& observer);

/// Reports the kept versions that use a faulty chunk.
void name_damaged_files(Bundle& bundle, const DataFaults& faults, CheckReport& report, Observer& observer);

}  // namespace sf
