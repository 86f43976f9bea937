#pragma once

#include "base/id_set.hpp"
#include "bundle/scratch_map.hpp"
#include "grep/file_search.hpp"
#include "io/sorter.hpp"
#include "read/read_ahead.hpp"

namespace sf {

/// Searches files in the order in which their content is stored, and each chunk that several of them share
/// only once.
class StoreSearch {
 public:
  struct Handlers {
    std::function<void(const std::string& path, uint64_t line_number, std::string_view text)> hit;
    /// Called for each file that could be read, after its hits.
    std::function<void(const std::string& path, const FileVerdict&)> done;
  };
  /// Throws UsageError for a bad pattern.
  StoreSearch(const Reader& reader, WorkerPool& pool, const SearchOptions& options, Handlers handlers,
              Observer& observer);

  /// Takes a regular file.
  void add(const Entry& file);
  void run();

 private:
  void queue(Entry file);
  void queue_large(Entry file);
  void summarize(std::span<Part> parts) const;
  /// Keeps what a later piece will need, and gives what an earlier one has left. Throws the piece's error.
  const std::string& summary_of(const Part& part);
  void take(const Part& part);

  const Reader& reader_;
  Handlers handlers_;
  Observer& observer_;
  FileSearch search_;
  Sorter by_chunk_{128 * MiB};
  std::string record_;
  /// Of the chunks of large files.
  IdSet<ChunkId> met_;
  IdSet<ChunkId> shared_;
  IdSet<ChunkId> queued_;
  /// Small files with one chunk follow each other, so they need only the last.
  ChunkId last_queued_;
  std::string last_summary_;
  std::exception_ptr last_error_;
  ScratchMap summaries_;
  std::map<ChunkId, std::exception_ptr> errors_;
  std::string summary_;
  const Entry* file_ = nullptr;
  bool has_failed_ = false;
  ReadAhead ahead_;
};

}  // namespace sf
