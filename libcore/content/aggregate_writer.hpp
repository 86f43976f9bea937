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

/// An aggregate of this run, which can be read both before and after it is published. Safe to use from
/// several threads.
class OwnAggregate {
 public:
  OwnAggregate(Storage& storage, File unpublished)
      : storage_{storage}, file_{std::make_shared<const File>(std::move(unpublished))} {}

  void set_published(AggregateId id);
  /// Returns false if the bytes are not there, as after a compaction.
  bool read(uint64_t offset, char* into, size_t length) const;

 private:
  Storage& storage_;
  mutable std::mutex mutex_;
  std::shared_ptr<const File> file_;
  AggregateId id_;
};

/// Appends containers to aggregates. A full aggregate is published while the next one fills.
class AggregateWriter {
 public:
  /// With `spare_directory`, see Storage::upload_to_spare.
  AggregateWriter(AggregateSink& sink, uint64_t size_limit, bool large, std::string spare_directory = "")
      : sink_{sink}, size_limit_{size_limit}, large_{large}, spare_directory_{std::move(spare_directory)} {}

  /// `first` is the id of the container's first chunk.
  /// The result is valid until the next call.
  const SliceRow& add(const Container& container, ChunkId first, DictionaryId dictionary);
  /// The one that has the container last added.
  const std::shared_ptr<OwnAggregate>& current() const { return current_; }
  /// Closes the open aggregate. The results come as each becomes durable.
  std::vector<std::shared_future<WrittenAggregate>> finish();

 private:
  void close();

  AggregateSink& sink_;
  uint64_t size_limit_;
  bool large_;
  std::string spare_directory_;
  std::unique_ptr<Upload> upload_;
  std::shared_ptr<OwnAggregate> current_;
  uint64_t size_ = 0;
  std::vector<SliceRow> slices_;
  std::vector<std::shared_future<WrittenAggregate>> closed_;
};

}  // namespace sf
