#pragma once

#include <bit>
#include <span>

#include "base/coding.hpp"
#include "base/hash.hpp"
#include "io/spill_buffer.hpp"

namespace sf {

/// A hash table of row numbers plus one, with linear probing. A power of two of its slots are first choices.
/// The few after those take what runs over the end, and the last is empty.
class PathIndex {
 public:
  /// Makes an index a window at a time, since that of 100 million files has a gigabyte, and a small window
  /// stays in the processor's cache.
  class Builder {
   public:
    /// For each row in turn.
    void add(std::string_view path);
    void finish(const std::function<void(std::span<const uint32_t>)>& write) const;

   private:
    struct Row {
      uint32_t hash;
      uint32_t number;
    };
    struct Window {
      /// Where its full blocks lie in `blocks_`.
      std::vector<uint64_t> blocks;
      std::vector<Row> rest;
    };
    static constexpr size_t window_count = 256;
    static constexpr size_t rows_per_block = 1024;

    uint32_t rows_ = 0;
    std::array<Window, window_count> windows_;
    SpillBuffer blocks_{16 * MiB};
  };

  PathIndex() = default;
  explicit PathIndex(std::span<const uint32_t> slots)
      : slots_{slots}, first_choices_{std::bit_floor(slots.size() - 1)} {}

  /// The slot where the search for a path starts.
  const uint32_t* start_of(std::string_view path) const {
    return &slots_[first_choice(hash_of(path), first_choices_)];
  }

  /// Asks `has_path` of each row that may have it.
  template <class HasPath>
  static std::optional<size_t> find(const uint32_t* start, const HasPath& has_path) {
    for (const uint32_t* slot = start; *slot != 0; ++slot) {
      if (const size_t row = *slot - 1; has_path(row)) return row;
    }
    return std::nullopt;
  }

 private:
  static uint32_t hash_of(std::string_view path) { return static_cast<uint32_t>(hash64(path)); }
  /// By the high bits, so that a path's window is known before the size of the table is.
  static uint64_t first_choice(uint32_t hash, uint64_t choices) { return hash * choices >> 32; }

  std::span<const uint32_t> slots_;
  uint64_t first_choices_ = 0;
};

}  // namespace sf
