#pragma once

#include <memory>

#include "base/error.hpp"
#include "io/disk.hpp"

namespace sf {

/// Stands between one SQLite connection and its files, as a VFS. It takes each change through a Disk,
/// remembers which file failed, and keeps a connection whose file was replaced away from the new file's
/// journal.
class FileLayer {
 public:
  explicit FileLayer(Disk& disk);
  ~FileLayer();

  /// What SQLite knows this layer by.
  const char* name() const;
  /// The last change that failed. SQLite's own report does not say to which file.
  std::optional<IoError> take_failure();

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace sf
