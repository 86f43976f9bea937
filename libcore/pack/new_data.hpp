#pragma once

#include <map>

#include "commit/writer.hpp"
#include "content/aggregate_writer.hpp"
#include "content/liveness.hpp"
#include "format/hooks.hpp"

namespace sf {

/// Chunks that were written and are not committed. They still go by provisional ids.
struct NewData {
  std::vector<std::shared_future<WrittenAggregate>> aggregates;
  std::vector<HooksAdded> hooks;
  std::vector<std::shared_ptr<const Dictionary>> dictionaries;
  /// Taken from the store, and not trained by this run.
  DictionaryId inherited_dictionary;
  /// Stored chunks, and the fresh copies of their bytes that take their place in every version.
  std::map<ChunkId, ChunkId> replaced;

  void add_hooks(ChunkId container, std::span<const Fingerprint> fingerprints);

  /// Throws if an aggregate could not be made durable.
  void wait() const;
};

/// Gives new chunks their ids, over all the commits of one run.
class ChunkNumbering {
 public:
  explicit ChunkNumbering(Writer& writer) : writer_{writer}, first_new_chunk_{writer.first_new_chunk()} {}

  /// Call this first in every attempt at a commit.
  void begin(Transaction& transaction, const NewData& data);
  /// Whether `file` has the content that `extents` describe.
  bool has_content(const Entry& file, uint64_t size, const std::vector<Extent>& extents);
  /// Makes `extents` the content of `file`. Throws ConflictError if another writer has dropped one of the
  /// chunks.
  void attach(Entry& file, const std::vector<Extent>& extents);

 private:
  ChunkId real_id(ChunkId chunk) const;
  ChunkId checked_id(ChunkId chunk);
  /// Two writers that work at once give the same bytes different ids.
  bool is_rivals_copy(ChunkId stored, ChunkId read);

  Writer& writer_;
  std::vector<ChunkId> container_ids_;
  std::map<DictionaryId, TxnId> first_uses_;
  Transaction* transaction_ = nullptr;
  const NewData* data_ = nullptr;
  std::optional<SoundChunks> sound_;
  /// For one attempt, since they come to know its uncommitted containers.
  std::optional<ChunkReader> chunks_;

  /// The first id that was free when the run began.
  ChunkId first_new_chunk_;
};

}  // namespace sf
