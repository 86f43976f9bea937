#pragma once

#include "archive/format.hpp"

namespace sf {

struct FormatKind;

/// Undoes compression, tells the format by its signature, and holds the bytes in the form that it needs.
/// libarchive is not asked to guess: it would take text for an mtree, and read the local files that it names.
class ArchiveOpener {
 public:
  explicit ArchiveOpener(const File& file) : file_{file} {}

  /// Call it once. The result must not outlive this.
  std::unique_ptr<Format> open(const Reading& reading);
  /// Whether the format has no way to update a member, so that two of one name are two files.
  bool names_are_unique() const;

 private:
  /// Null if no format starts the content.
  const FormatKind* unwrap();
  /// The first `least` bytes or more, with random access.
  Region as_region(uint64_t least = UINT64_MAX);
  Region find_after_launcher();

  const File& file_;
  const FormatKind* kind_ = nullptr;
  std::unique_ptr<Input> input_;
  bool is_seekable_ = false;
  bool is_compressed_ = false;
  File copy_;
};

}  // namespace sf
