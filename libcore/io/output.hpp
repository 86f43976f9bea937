#pragma once

#include "io/file.hpp"

namespace sf {

/// Buffered writing. Nothing is written on destruction: a flush that fails must fail the command.
class Output {
 public:
  explicit Output(File file);

  void write(std::string_view bytes) {
    if (bytes.size() >= capacity / 2) return write_through(bytes);
    buffer_ += bytes;
    flush_if_full();
  }
  void write_zeros(uint64_t count);

  /// Writes strings, integers and ids.
  template <class... Parts>
  void print(const Parts&... parts) {
    (append(buffer_, parts), ...);
    flush_if_full();
  }

  void flush();
  bool is_terminal() const { return terminal_; }

 private:
  static constexpr size_t capacity = 128 * KiB;

  /// Only flush() writes part of a block, since GNU tar takes a short read from a named pipe for the end.
  static constexpr size_t block = 512;

  void widen_pipe();
  void write_through(std::string_view bytes);
  void flush_blocks();
  void flush_if_full() {
    if (buffer_.size() >= capacity) flush_blocks();
  }

  File file_;
  bool terminal_;
  bool is_widened_ = false;
  std::string buffer_;
};

}  // namespace sf
