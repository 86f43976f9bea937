#pragma once

#include "bundle/scratch_map.hpp"
#include "io/spill_buffer.hpp"

namespace sf {

/// The sources that a pack has removed, so that its next attempt does not miss them.
class RemovedSources {
 public:
  /// It may run beside was_removed_earlier(), on another thread.
  void add(std::string_view path) { latest_.add_record(path); }
  void start_attempt() {
    for (SpillBuffer::RecordReader paths = latest_.records(); const auto path = paths.next();)
      earlier_.set(std::string{*path}, "");
    latest_ = SpillBuffer{};
  }
  bool was_removed_earlier(const std::string& path) { return earlier_.find(path).has_value(); }

 private:
  SpillBuffer latest_;
  ScratchMap earlier_;
};

}  // namespace sf
