#pragma once

#include "pack/chunk_placer.hpp"

namespace sf {

struct MountRequest {
  std::string mount_point;
  /// Empty to follow the newest version.
  std::string version;
  bool writable = false;
  bool allow_other = false;
  bool no_exec = false;
  double merge_seconds = 10;
  ContentOptions content;
  unsigned threads = 0;
  /// Called once, when the mount works.
  std::function<void()> on_ready;
};

/// Serves the store until it is unmounted or a signal asks for that, and then merges what is pending.
void mount(Store& store, const MountRequest& request, Observer& observer);

}  // namespace sf
