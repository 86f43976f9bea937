#pragma once

#include "grep/file_search.hpp"
#include "io/sorter.hpp"
#include "read/read_ahead.hpp"

namespace sf {

/// Searches files in the order in which their content is stored, and content that several of them have only
/// once.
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
  void take(const Part& part);
  void repeat_for_twin(const std::string& path);

  const Reader& reader_;
  Handlers handlers_;
  Observer& observer_;
  FileSearch search_;
  Sorter by_content_{128 * MiB};
  std::string record_;
  /// Of the file that is being searched, or was last.
  const Entry* file_ = nullptr;

  SpillBuffer hits_;
  FileVerdict verdict_;
  std::exception_ptr error_;
  ReadAhead ahead_;
};

}  // namespace sf
