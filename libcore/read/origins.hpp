#pragma once

#include "format/layout.hpp"
#include "io/file.hpp"
#include "read/reader.hpp"

namespace sf {

/// Reads imported files from where the user said that they are. Safe to use from several threads.
class Origins {
 public:
  explicit Origins(Store& store);
  ~Origins();

  /// Fills `into`, or sets the part's error.
  void read(Part& part, char* into);

 private:
  struct Opened;
  Opened& open(OriginId id, Layout::Kind kind);

  Store& store_;
  std::mutex mutex_;
  std::map<std::pair<OriginId, Layout::Kind>, std::unique_ptr<Opened>> opened_;
};

}  // namespace sf
