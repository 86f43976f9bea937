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
  /// Makes an index a window at a time, since that of 100 million files has a gigabyte.
  class Builder {
   public:
    explicit Builder(size_t window_slots = 32 * MiB) : window_slots_{window_slots} {}
    /// For each row in turn.
    void add(std::string_view path) { hashes_.append(bytes_of(hash_of(path))); }
    void finish(const std::function<void(std::span<const uint32_t>)>& write) const;

   private:
    size_t window_slots_;
    SpillBuffer hashes_{16 * MiB};
  };

  PathIndex() = default;
  explicit PathIndex(std::span<const uint32_t> slots)
      : slots_{slots}, mask_{std::bit_floor(slots.size() - 1) - 1} {}

  /// Asks `has_path` of each row that may have it.
  template <class HasPath>
  std::optional<size_t> find(std::string_view path, const HasPath& has_path) const {
    for (size_t slot = hash_of(path) & mask_; slots_[slot] != 0; ++slot) {
      if (const size_t row = slots_[slot] - 1; has_path(row)) return row;
    }
    return std::nullopt;
  }

 private:
  static uint32_t hash_of(std::string_view path) { return static_cast<uint32_t>(hash64(path)); }

  std::span<const uint32_t> slots_;
  size_t mask_ = 0;
};

}  // namespace sf
