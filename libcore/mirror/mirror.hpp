#pragma once

#include "store/store.hpp"

namespace sf {

struct MirrorRequest {
  std::string directory;
  /// The file that records what was put there; by default beside the bundle.
  std::string state;
  std::string version;
  /// Looks at every path, and not only at those that changed in the store.
  bool full = false;
  unsigned threads = 0;
  /// If set, it is called between two looks for news, and returns whether to look again.
  std::function<bool()> follow;
};

/// Makes a directory hold what the store does. It changes and removes only what it put there itself.
void mirror(Store& store, const MirrorRequest& request, Observer& observer);

}  // namespace sf
