#pragma once

#include "pack/chunk_placer.hpp"
#include "pack/source_reader.hpp"

namespace sf {

/// Reads, cuts, hashes, deduplicates and stores content. Items come out in the order that they went in,
/// on the thread that adds them, with their extents or an error.
class Pipeline {
 public:
  using Done = std::function<void(PackItem&)>;
  Pipeline(Store& store, Writer* writer, WorkerPool& pool, const ContentOptions& options,
           bool leave_open_files, Done done);
  ~Pipeline();

  /// Reads the item from its source, if it has one.
  void add(PackItem&& item);
  /// Takes the item's data from `produce`, which runs on this thread and may change the item.
  void add_streamed(PackItem&& item, const std::function<void(PackItem&, ContentSink&)>& produce);
  void drain();
  ChunkPlacer& placer() { return placer_; }

 private:
  struct Job {
    std::vector<PackItem> items;
    std::vector<Piece> pieces;
    Buffer data;
    uint64_t weight = 0;
    std::vector<ChunkPlacer::Reuse> reused;

    std::span<Piece> pieces_of(const PackItem& item) {
      return std::span{pieces}.subspan(item.first_piece, item.piece_count);
    }
  };
  class Cutting;

  void push(PackItem&& item, uint64_t bytes_to_read);
  Job take_job();
  void submit();
  void read_and_hash(Job& job) const;
  void place(Job& job);
  void deliver(Job& job);

  uint64_t small_file_limit_;
  bool leave_open_files_;
  Done done_;
  ChunkPlacer placer_;
  Job open_;
  size_t job_files_ = 16;
  std::vector<Job> spare_;
  /// Of the file whose last item has not come yet.
  std::vector<Extent> extents_;
  DirectoryCache directories_;
  OrderedQueue<Job> verifying_;
  OrderedQueue<Job> reading_;
};

}  // namespace sf
