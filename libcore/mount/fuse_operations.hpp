#pragma once

#define FUSE_USE_VERSION 312
#include <fuse_lowlevel.h>

#include "mount/editor.hpp"

namespace sf {

/// What the kernel's requests are served from. It is the session's user data.
struct FuseContext {
  FileSystem& tree;
  /// Null for a read-only mount.
  FileSystemEditor* editor;
  Observer& observer;
  /// How long the kernel may keep what it was told.
  double timeout;
  std::function<void()> on_ready;
  std::function<void()> merge_soon;
  bool has_access_lists = false;
  bool opens_for_free = false;
};

fuse_lowlevel_ops fuse_operations(bool writable);

}  // namespace sf
