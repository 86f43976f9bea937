#pragma once

#include <functional>

#include "base/observer.hpp"
#include "format/layout.hpp"

namespace sf {

/// A name in a directory or a bucket. Unless it is a symlink, its entry's `referent` holds its layout.
struct ScannedEntry {
  Entry entry;
  /// Follows the node through renames; 0 if nothing does.
  uint64_t identity = 0;
  /// Set for a file with several names, and equal for all of them.
  std::string link_key;
  /// Nothing is known of this path, or of what is beneath it if the path ends with a slash.
  bool unreadable = false;
};
void fields(auto& io, Is<ScannedEntry> auto& s) {
  io(s.entry, s.identity, s.link_key, s.unreadable);
}

/// Visits everything beneath a location in byte order.
void scan_source(const std::string& location, unsigned threads, Observer& observer,
                 const std::function<void(ScannedEntry&)>& visit);

}  // namespace sf
