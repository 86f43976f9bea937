#pragma once

#include <memory>

#include "base/error.hpp"
#include "pages/shared_file.hpp"

namespace sf {

/// Stands between one SQLite connection and its files, as a VFS. It takes each change through a Disk, and
/// remembers which file failed.
class FileLayer {
 public:
  /// With `shared`, that is the connection's database, and SQLite neither locks it nor looks for its journal.
  FileLayer(Disk& disk, SharedFile* shared);
  ~FileLayer();

  /// What SQLite knows this layer by.
  const char* name() const;
  /// What last failed, or null. SQLite's own report does not say with which file.
  std::exception_ptr take_failure();

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace sf
