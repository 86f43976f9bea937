#pragma once

#include "archive/input.hpp"

struct archive;

namespace sf {

/// A libarchive reader and its input. It keeps the C++ errors of the input from passing through C.
class ArchiveHandle {
 public:
  ArchiveHandle();
  ArchiveHandle(const ArchiveHandle&) = delete;
  ~ArchiveHandle();

  archive* get() const { return archive_; }
  void open(Input& input);
  /// Lets libarchive seek.
  void open(const Region& region);
  /// Throws what libarchive, or the input behind it, has to say.
  [[noreturn]] void fail() const;
  /// Fails unless `result` is ARCHIVE_OK.
  void check(int result) const;
  /// How much of the input libarchive has consumed.
  uint64_t position() const;

  // The rest is for a handle that was opened on an Input.

  /// Keeps what libarchive consumes from here on, so that headers can be checked without a second pass.
  void start_recording();
  /// Returns what it has consumed since, valid until it reads again. Whole tar blocks of zeros may be missing
  /// from the front, because there can be any number of them.
  std::string_view stop_recording();
  /// Reads the input on from where libarchive stopped, and returns how many bytes were left.
  /// Throws `complaint` at anything but zeros.
  uint64_t expect_only_zeros(std::string_view complaint);

 private:
  template <class Read>
  int64_t deliver(const void** data, Read read) noexcept;
  std::string_view next_block();
  /// Bytes that libarchive was given, and that are recorded or not yet consumed.
  std::string_view given(uint64_t first, uint64_t end);

  archive* archive_;
  std::exception_ptr input_error_;

  Region region_;
  uint64_t region_offset_ = 0;
  std::string region_block_;

  Input* input_ = nullptr;
  std::string_view block_;
  uint64_t block_start_ = 0;
  /// What is still needed of the bytes just before `block_`.
  std::string earlier_;
  std::string joined_;
  std::optional<uint64_t> recording_start_;
};

}  // namespace sf
