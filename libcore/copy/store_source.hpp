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

/// Opens the stores at once, so that a wrong name makes nothing. A named path must be in one of them.
std::vector<ArchiveSource> store_sources(const std::vector<StoreAddress>& addresses,
                                         const StoreSelection& selection);

}  // namespace sf
