#pragma once

#include "io/volume.hpp"

namespace sf {

/// Tells whether any process has a file open for writing, from its making to its end. It holds a lease, so a
/// process that opens the file meanwhile waits for its end.
class WriterWatch {
 public:
  /// `file` is open for reading, and outlasts this.
  WriterWatch(const File& file, VolumeTraits volume);
  WriterWatch(const WriterWatch&) = delete;
  ~WriterWatch();

  bool sees_writer() const;
  /// Why there may be a writer that it does not see; empty if there is none.
  std::string_view blindness() const { return blindness_; }

 private:
  const File& file_;
  bool has_lease_ = false;
  bool saw_writer_ = false;
  std::string_view blindness_;
};

}  // namespace sf
