#pragma once

#include <map>

#include "commit/writer.hpp"
#include "content/aggregate_writer.hpp"
#include "content/liveness.hpp"

namespace sf {

/// Chunks that were written and are not committed. They still go by provisional ids.
struct NewData {
  std::vector<std::shared_future<WrittenAggregate>> aggregates;
  std::vector<HooksAdded> hooks;
  std::vector<std::shared_ptr<const Dictionary>> dictionaries;
  /// Damaged chunks, and the fresh copies of their bytes.
  std::map<ChunkId, ChunkId> healed;

  /// Throws if an aggregate could not be made durable.
  void wait() const;
};

/// Gives new chunks their ids, over all the commits of one run.
class ChunkNumbering {
 public:
  explicit ChunkNumbering(Writer& writer) : writer_{writer} {}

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

  Writer& writer_;
  std::vector<ChunkId> container_ids_;
  Transaction* transaction_ = nullptr;
  const NewData* data_ = nullptr;
  std::optional<SoundChunks> sound_;
};

}  // namespace sf
