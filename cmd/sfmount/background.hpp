#pragma once

#include <atomic>
#include <vector>

#include "io/file.hpp"

namespace sf {

/// Goes on in a new process. The old one ends when this one calls detach(), or with its status if it ends
/// first. Make it before any thread or connection.
class Background {
 public:
  /// Messages go to `log` once detached, or if that is not open, to the system log.
  explicit Background(File log);
  void detach(bool leaves_directory);
  bool uses_system_log() const { return detached_ && !log_; }

 private:
  File log_;
  File ready_;
  std::vector<int> inherited_;
  std::atomic<bool> detached_ = false;
};

}  // namespace sf
