#pragma once

#include <map>

#include "io/metadata.hpp"
#include "io/tree_walker.hpp"

namespace sf {

/// Unlinks source files whose content is committed.
class SourceRemover {
 public:
  /// Throws PathError, and leaves the file, unless it is still in the state in which it was read.
  void remove(const std::string& path, SourceState read_as);

 private:
  SourceName last_;
  DirectoryCache directories_;
  /// Unlinking one name of a file changes the ctime of the others: from the first of these to the second.
  std::map<std::pair<uint64_t, uint64_t>, std::pair<Timestamp, Timestamp>> touched_;
};

}  // namespace sf
