#pragma once

#include "content/chunk_reader.hpp"

namespace sf {

/// All that is needed to verify an aggregate, wherever it lies.
struct AggregateContents {
  StoreId store{};
  AggregateInfo info;
  std::vector<SliceRow> slices;
  std::map<DictionaryId, std::shared_ptr<const Dictionary>> dictionaries;
};

/// Call it within a scope of `bundle`.
AggregateContents contents_of(const AggregateInfo& aggregate, ChunkReader& chunks, Bundle& bundle);

struct AggregateFaults {
  /// What the first fault was; empty if there is none.
  std::string cause;
  std::vector<ChunkId> chunks;
  bool is_missing = false;
  /// The header, the size or some digests are wrong.
  bool in_envelope = false;
};

/// Reads all of an aggregate once, verifies it, and gives `copy` its bytes.
AggregateFaults scan_aggregate(Storage& storage, const AggregateContents& contents,
                               const std::function<void(uint64_t offset, std::string_view)>& copy = {});

}  // namespace sf
