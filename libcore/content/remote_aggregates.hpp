#pragma once

#include <list>
#include <set>
#include <span>

#include "base/shared_cache.hpp"
#include "base/worker_pool.hpp"
#include "store/store.hpp"

namespace sf {

/// Reads aggregates over a network, where a request costs as much as a block. It fetches more than was asked
/// where reads lie close together or in a row, and keeps that. Safe to use from several threads.
class RemoteAggregates {
 public:
  explicit RemoteAggregates(Store& store);
  RemoteAggregates(const RemoteAggregates&) = delete;
  ~RemoteAggregates() { is_ending_ = true; }

  struct Span {
    uint64_t offset = 0;
    uint64_t length = 0;
    uint64_t end() const { return offset + length; }
  };
  /// `wanted` is in order, and `into` stands for all from its first byte to its last. Returns false, with
  /// nothing read, if the caller had better fetch just that. The bytes may be wrong, so the caller must
  /// verify them.
  bool read(AggregateId id, std::span<const Span> wanted, char* into);
  /// Forgets bytes that were wrong.
  void distrust(AggregateId id, Span span) { blocks_->drop(blocks_of(id, span)); }
  /// Notes a read by a caller that does not read ahead by itself, and does that if this goes on from earlier
  /// ones.
  void follow(AggregateId id, Span span);

 private:
  using Blocks = BlockStore::Blocks;
  /// Reads in a row.
  struct Run {
    AggregateId aggregate;
    uint64_t end = 0;
    uint64_t bytes = 0;
    /// Of the aggregate; 0 until it is needed.
    uint64_t size = 0;
    uint64_t requested_until = 0;
    unsigned reads = 0;
  };
  class Fetching;

  Blocks blocks_of(AggregateId id, Span span) const;
  bool is_worth_keeping(Blocks blocks, std::span<const Span> wanted);
  /// Fetches the blocks that nobody has or is fetching, and copies what is wanted of all.
  void provide(AggregateId id, Blocks blocks, std::span<const Span> wanted, char* into);
  Run& run_for(AggregateId id, Span span);

  Store& store_;
  bool keeps_all_;
  uint64_t capacity_;
  uint64_t store_key_;
  std::unique_ptr<BlockStore> blocks_;
  /// Blocks of which a small part has been fetched alone.
  SharedCache<uint64_t, bool> touched_;
  std::mutex mutex_;
  std::condition_variable fetched_;
  std::set<std::pair<uint64_t, uint64_t>> in_flight_;
  std::mutex runs_mutex_;
  /// The latest first.
  std::list<Run> runs_;
  std::atomic<bool> is_ending_ = false;
  WorkerPool ahead_{16};
};

}  // namespace sf
