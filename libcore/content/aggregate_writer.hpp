#pragma once

#include <deque>
#include <future>

#include "content/container.hpp"

namespace sf {

inline constexpr uint64_t default_aggregate_size = 64 * MiB;
/// An aggregate is uploaded in one request, which S3 limits to 5 GiB.
inline constexpr uint64_t largest_aggregate_size = 4 * GiB;

/// An aggregate that is durable and not yet committed, and the containers in it.
struct WrittenAggregate {
  AggregateInfo info;
  std::vector<SliceRow> slices;
};

/// Takes finished aggregates into a store.
class AggregateSink {
 public:
  virtual ~AggregateSink() = default;
  virtual Store& store() = 0;
  /// Makes the aggregate durable under an id that is free. `prepare` is told each id before it is tried.
  /// Any thread may call this.
  virtual AggregateId publish_aggregate(Upload& upload, const std::function<void(AggregateId)>& prepare) = 0;
};

/// Appends containers to aggregates. A full aggregate is published while the next one fills.
class AggregateWriter {
 public:
  /// With `spare_directory`, see Storage::upload_to_spare.
  AggregateWriter(AggregateSink& sink, uint64_t size_limit, bool large, std::string spare_directory = "")
      : sink_{sink}, size_limit_{size_limit}, large_{large}, spare_directory_{std::move(spare_directory)} {}

  /// `first` is the id of the container's first chunk.
  void add(const Container& container, ChunkId first, DictionaryId dictionary);
  /// Closes the open aggregate. The results come as each becomes durable.
  std::vector<std::shared_future<WrittenAggregate>> finish();

 private:
  void close();

  AggregateSink& sink_;
  uint64_t size_limit_;
  bool large_;
  std::string spare_directory_;
  std::unique_ptr<Upload> upload_;
  uint64_t size_ = 0;
  std::vector<SliceRow> slices_;
  std::vector<std::shared_future<WrittenAggregate>> closed_;
};

}  // namespace sf
