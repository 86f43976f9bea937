#pragma once

#include <functional>
#include <vector>

#include "io/file.hpp"

namespace sf {

/// Bytes that stay in memory up to a budget, and then move to a temporary file.
class SpillBuffer {
 public:
  SpillBuffer() = default;
  explicit SpillBuffer(size_t budget) : budget_{budget} {}

  void append(std::string_view bytes);
  /// Appends `record` with its length, for a RecordReader.
  void add_record(std::string_view record);
  void read(uint64_t offset, char* into, size_t length) const;
  /// Visits all the bytes, in pieces.
  void visit(const std::function<void(std::string_view)>& take) const;
  /// Keeps the memory for the next use.
  void clear() {
    written_ = 0;
    tail_.clear();
  }
  uint64_t size() const { return written_ + tail_.size(); }

  /// Reads the records between two offsets, in order.
  class RecordReader {
   public:
    RecordReader(const SpillBuffer& source, uint64_t first, uint64_t end)
        : source_{&source}, at_{first}, end_{end} {}
    /// Valid until the next call.
    std::optional<std::string_view> next();
    bool done() const { return at_ == end_; }

   private:
    std::string_view take(size_t length);

    const SpillBuffer* source_;
    uint64_t at_;
    uint64_t end_;
    std::vector<char> window_;
    uint64_t window_start_ = 0;
  };
  RecordReader records() const { return {*this, 0, size()}; }

 private:
  size_t budget_ = 4 * MiB;
  File file_;
  uint64_t written_ = 0;
  std::string tail_;
};

}  // namespace sf
