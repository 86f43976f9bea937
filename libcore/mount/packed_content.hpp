#pragma once

#include "io/file.hpp"
#include "mount/handle.hpp"
#include "read/reader.hpp"

namespace sf {

/// The bytes of packed files, in the pieces that the kernel asks for. Safe to use from several threads.
class PackedContent {
 public:
  explicit PackedContent(Reader reader) : reader_{std::move(reader)} {}

  /// Valid until `buffer` is changed. Throws what kept the bytes from being read.
  std::string_view read(Handle handle, const Entry& file, uint64_t offset, size_t length, Buffer& buffer);
  /// Writes the first `size` bytes of `file` to an empty file, with their holes.
  void copy(const Entry& file, uint64_t size, const File& into) const;

  /// Keeps a copy of a file that may be open, in case a compaction is about to drop it. It does nothing if
  /// `budget` does not cover the copy, and otherwise takes its cost from there.
  void rescue(Handle handle, const Entry& file, uint64_t& budget);
  std::optional<Entry> find_rescued(Handle handle) const;
  static constexpr uint64_t rescue_budget = 256 * MiB;

 private:
  struct Rescued {
    Entry entry;
    File content;
  };

  Reader reader_;
  SharedCache<std::string, std::string> windows_{32 * MiB};
  SharedCache<uint64_t, Rescued> rescued_{rescue_budget};
};

}  // namespace sf
