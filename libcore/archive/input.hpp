#pragma once

#include <memory>

#include "io/file.hpp"

namespace sf {

/// Bytes that arrive in blocks. Errors name their cause, but not the input.
class Input {
 public:
  virtual ~Input() = default;

  /// Valid until the next call; empty at the end.
  std::string_view next() { return held_.empty() ? fetch() : std::exchange(held_, {}); }
  /// The block that next() will return. It is shorter than `least` only if the input is.
  std::string_view peek(size_t least);

 private:
  virtual std::string_view fetch() = 0;

  std::string_view held_;
  std::string gathered_;
};

std::unique_ptr<Input> read_blocks(const File& file);

/// A part of a regular file. Offsets count from its start.
class Region {
 public:
  Region() = default;
  explicit Region(const File& file) : file_{&file}, size_{file.size()} {}

  uint64_t size() const { return size_; }
  /// Like std::string::substr, but an offset past the end gives an empty part.
  Region part(uint64_t offset, uint64_t length = UINT64_MAX) const;
  /// Gives less than `length` at the end.
  std::string read_up_to(uint64_t offset, size_t length) const;
  /// Throws if the region ends too soon.
  std::string read(uint64_t offset, uint64_t length) const;
  bool is_all_zeros() const;

 private:
  const File* file_ = nullptr;
  uint64_t start_ = 0;
  uint64_t size_ = 0;
};

inline bool is_all_zeros(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

}  // namespace sf
