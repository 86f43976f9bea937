#pragma once

#include "pack/pack.hpp"

namespace sf {

/// Some entries of another store, as a source to pack.
struct StoreSelection {
  std::string version;
  /// Each with all beneath it. With neither these nor a list, that is everything.
  std::vector<std::string> operands;
  /// Records that each name one entry.
  const SpillBuffer* listed = nullptr;
  unsigned threads = 0;
};

/// Opens the store at once, so that a wrong name makes nothing.
ArchiveSource store_source(const StoreAddress& address, StoreSelection selection);

}  // namespace sf
