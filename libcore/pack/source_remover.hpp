#pragma once

#include <map>

#include "io/metadata.hpp"
#include "io/tree_walker.hpp"

namespace sf {

/// Unlinks source files whose content is committed.
class SourceRemover {
 public:
  explicit SourceRemover(std::optional<double> min_age) : min_age_{min_age} {}

  /// Throws PathError, and leaves the file, unless it is still in the state in which it was read and nobody
  /// can be writing to it.
  void remove(const std::string& path, SourceState read_as);

 private:
  void unlink_unless(const File& directory, const std::function<bool(const struct stat&)>& is_in_use) const;

  std::optional<double> min_age_;
  SourceName last_;
  DirectoryCache directories_;
  /// Unlinking one name of a file changes the ctime of the others: from the first of these to the second.
  std::map<std::pair<uint64_t, uint64_t>, std::pair<Timestamp, Timestamp>> touched_;
};

/// A file has another name for a moment before it is unlinked, and keeps that if the run is killed.
std::string path_before_removal(std::string path);

}  // namespace sf
