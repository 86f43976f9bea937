#pragma once

#include <memory>

#include "io/file.hpp"

struct archive;

namespace sf {

/// Bytes that arrive in blocks. Errors name their cause, but not the input.
class Input {
 public:
  virtual ~Input() = default;

  /// Valid until the next call; empty at the end.
  std::string_view next() { return held_.empty() ? fetch() : std::exchange(held_, {}); }
  /// The block that next() will return.
  std::string_view peek() { return held_ = next(); }

 private:
  virtual std::string_view fetch() = 0;

  std::string_view held_;
};

std::unique_ptr<Input> read_blocks(const File& file);
/// Undoes gzip, zstd, xz, bzip2 or lz4, and verifies its checksums by the end. Anything else passes through.
std::unique_ptr<Input> decompressed(std::unique_ptr<Input> input, bool& was_compressed);

/// A libarchive reader. It keeps the C++ errors of its input from passing through C.
class ArchiveHandle {
 public:
  ArchiveHandle();
  ArchiveHandle(const ArchiveHandle&) = delete;
  ~ArchiveHandle();

  archive* get() const { return archive_; }
  void open(Input& input);
  /// Throws what libarchive, or the input behind it, has to say.
  [[noreturn]] void fail() const;
  /// Reads the input on from where libarchive stopped, and throws `complaint` at anything but zeros.
  void expect_only_zeros(std::string_view complaint);

 private:
  archive* archive_;
  Input* input_ = nullptr;
  std::string_view last_block_;
  uint64_t taken_ = 0;
  std::exception_ptr input_error_;
};

}  // namespace sf
