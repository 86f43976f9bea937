#pragma once

#include <atomic>

#include "io/file.hpp"

namespace sf {

/// A file mapped for reading. If the file is cut short or its disk fails, a read from the mapping gives zeros
/// where it would end the process with SIGBUS.
class Mapping {
 public:
  /// `length` may go beyond the file's end. The mapping is empty if the file cannot be mapped.
  Mapping(const File& file, size_t length);
  Mapping(const Mapping&) = delete;
  ~Mapping();

  /// Takes SIGBUS back, if the program around this library has since put in a handler of its own. That
  /// handler still gets the signals that are not for a mapping.
  static void keep_guarded();

  std::string_view bytes() const { return bytes_; }
  /// Whether any read has given zeros in place of the file's bytes.
  bool has_failed() const { return watch_->has_failed.load(std::memory_order_relaxed); }

  /// What the signal handler knows of a mapping. These are used again and never freed, so it needs no lock.
  struct Watch {
    std::atomic<bool> is_taken = true;
    std::atomic<uintptr_t> first = 0;
    std::atomic<uintptr_t> end = 0;
    std::atomic<bool> has_failed = false;
    Watch* next = nullptr;
  };

 private:
  std::string_view bytes_;
  Watch* watch_;
};

}  // namespace sf
