#pragma once

#include "dedup/matcher.hpp"
#include "pack/container_writer.hpp"
#include "pack/lost_chunks.hpp"
#include "pack/pending_change.hpp"

namespace sf {

struct ContentOptions {
  int level = default_level;
  uint64_t aggregate_size = default_aggregate_size;
  /// Files of this size and more are cut up, and go to aggregates of their own.
  uint64_t small_file_limit = MiB;
  bool dedup = true;
  DedupOptions index;
};

struct ContentReport {
  uint64_t bytes_read = 0;
  uint64_t duplicate_bytes = 0;
  IndexReport index;
};

/// Gives each piece a chunk: one that the store or this run has already, or a new one.
class ChunkPlacer {
 public:
  ChunkPlacer(Store& store, Writer* writer, WorkerPool& pool, const ContentOptions& options);

  /// Offers each piece of a file the chunk that the file's stored version has in its place.
  void try_previous(const StoredContent& previous, std::span<Piece> pieces);
  /// A piece that has been given a chunk on the word of its fingerprint.
  struct Reuse {
    size_t piece = 0;
    /// Null for a chunk that the store had before.
    std::shared_ptr<const WrittenContainer> container;
    bool is_equal = false;
    bool is_unreadable = false;
  };
  /// Places all pieces, and returns those whose chunks must be read back.
  std::vector<Reuse> place(std::span<Piece> pieces, std::string_view data);
  /// Does that, on any thread.
  void compare(std::span<const Piece> pieces, std::string_view data, std::span<Reuse> reuses);
  /// Stores anew the pieces whose chunks have other bytes, or could not be read.
  void settle(std::span<Piece> pieces, std::string_view data, std::span<const Reuse> reuses);

  NewData cut();
  uint64_t bytes_written() const { return containers_.bytes_written(); }

  LostChunks& lost() { return lost_; }
  ContentReport report() const;

 private:
  std::vector<ChunkId> match(std::span<const Fingerprint> batch, std::span<const Piece> pieces,
                             std::string_view data);
  bool is_worth_filling_index() const;
  void claim_aggregate_of(ChunkId chunk);
  ChunkId store_new(const Piece& piece, std::string_view data);

  Store& store_;
  Writer* writer_;
  IdSet<AggregateId> claimed_;
  WorkerPool& pool_;
  ContentOptions options_;
  ChunkReader chunks_;
  FingerprintCache cache_;
  Matcher matcher_;
  ChunkId stored_end_;
  bool index_filled_ = false;
  uint64_t work_done_ = 0;
  bool has_format_1_hooks_ = false;
  /// The chunks of containers that the index did not have when the current batch was matched.
  std::unordered_map<Fingerprint, ChunkId> unindexed_;
  std::vector<ChunkId> newly_indexed_;

  LostChunks lost_{store_};
  std::map<ChunkId, ChunkId> healed_;
  std::pair<ExtentListId, std::vector<Extent>> previous_extents_;
  ContentReport report_;
  ContainerWriter containers_;
};

}  // namespace sf
