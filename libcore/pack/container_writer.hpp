#pragma once

#include "base/ordered_queue.hpp"
#include "format/hooks.hpp"
#include "pack/dictionary_trainer.hpp"
#include "pack/new_data.hpp"
#include "pack/written_chunks.hpp"

namespace sf {

/// Gathers new chunks into containers, compresses those in parallel, and appends them to aggregates.
class ContainerWriter {
 public:
  using Closed = std::function<void(ChunkId first, std::span<const Fingerprint>)>;

  /// Without a writer, for a dry run, chunks get their ids and are dropped.
  ContainerWriter(Writer* writer, WorkerPool& pool, int level, uint64_t aggregate_size, Closed closed);

  /// Returns a provisional id.
  ChunkId add(std::string_view bytes, uint32_t checksum, bool large);
  /// The container of a provisional chunk, if that has left memory. It is null in a dry run.
  std::shared_ptr<const WrittenContainer> find_written(ChunkId chunk);
  /// Whether a provisional chunk has these bytes. A dry run keeps none, and says that it has.
  bool holds(ChunkId chunk, std::string_view bytes);
  /// Closes all that is open, so that every chunk added so far can be committed.
  NewData cut();
  /// Written since the last cut.
  uint64_t bytes_written() const { return bytes_written_; }

 private:
  struct Job {
    ChunkId first;
    bool large = false;
    Buffer plain;
    std::vector<ChunkPlace> chunks;
    std::vector<Fingerprint> fingerprints;
    DictionaryTrainer::Handle dictionary;
    Container container;
  };
  /// A container that is being compressed or written.
  struct Queued {
    const char* plain = nullptr;
    std::vector<ChunkPlace> chunks;
  };
  std::optional<std::string_view> in_memory(ChunkId chunk) const;
  void close(Job& open, bool full);
  void compress(Job& job) const;
  void append(Job& job);
  void finish_append();

  Writer* writer_;
  int level_;
  bool has_digests_ = false;
  uint64_t container_limit_;
  Closed closed_;
  uint64_t containers_ = 0;
  uint64_t bytes_written_ = 0;
  std::optional<DictionaryTrainer> trainer_;
  /// Each of these has one for small files, and one for large.
  std::array<Job, 2> open_;
  std::vector<AggregateWriter> aggregates_;
  std::vector<std::pair<Buffer, Buffer>> spare_;
  std::map<uint64_t, Queued> queued_;
  WrittenContainers written_;
  DictionaryId inherited_dictionary_;
  NewData data_;
  /// The container that is being written.
  Job appending_;
  std::future<SliceRow> appended_;
  OrderedQueue<Job> queue_;
};

}  // namespace sf
