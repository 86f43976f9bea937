#pragma once

#include "io/output.hpp"
#include "store/store.hpp"
#include "stream/position.hpp"

// What can be done with metadata streams. sftools-stream(5) specifies their records.
namespace sf {

/// Called between two looks for news. Returns whether to look again.
using Pause = std::function<bool()>;

struct ExportRequest {
  /// Only the records after this one.
  std::optional<uint64_t> since;
  /// If set, the history that the store must have up to that record.
  HistoryId since_history;
  std::string version;
  bool merged = false;
  bool with_paths = false;
  /// If set, new transactions are waited for.
  Pause follow;
};
void export_stream(Store& store, const ExportRequest& request, Output& output);

/// Returns whether the input had a record. If it had none, nothing is written.
bool merge_stream(File input, Output& output, bool with_paths, unsigned threads);

struct ScanRequest {
  /// A directory, or s3://BUCKET/PREFIX.
  std::string location;
  /// If open, an earlier stream of the location, and only what has changed since is written.
  File earlier;
  bool with_paths = false;
  unsigned threads = 0;
};
void scan_to_stream(ScanRequest request, Output& output, Observer& observer);

struct ImportRequest {
  std::string prefix;
  /// Empty to keep the origin that the prefix has.
  std::string origin;
  /// Lets the origin of a prefix change.
  bool force = false;
  /// Leaves out the notes that there was nothing to do.
  bool quiet = false;
  unsigned threads = 0;
};
void import_stream(Store& store, File input, const ImportRequest& request, Observer& observer);

void apply_stream(Store& store, File input, unsigned threads, Observer& observer);

}  // namespace sf
