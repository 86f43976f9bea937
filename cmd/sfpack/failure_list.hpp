#pragma once

#include "io/spill_buffer.hpp"

namespace sf {

/// The file of --failed. It may be the list that this run retries, so it keeps what it has until the run is
/// done.
class FailureList {
 public:
  /// Paths are written relative to `directory`, so that the list can be given to -T with the same -C.
  FailureList(const std::string& path, std::string_view directory, bool nul_separated);

  void add(std::string_view path);
  void finish();

 private:
  File file_;
  std::string base_;
  bool nul_separated_;
  bool is_regular_;
  SpillBuffer lines_;
};

}  // namespace sf
