#pragma once

#include <vector>

#include "base/prefetch.hpp"
#include "format/hooks.hpp"

namespace sf {

/// Maps hooks to container numbers within a memory budget. When that runs out it keeps every second hook.
class SparseIndex {
 public:
  /// The table has about twice as many slots as hooks.
  static constexpr uint64_t bytes_per_hook = 16;

  explicit SparseIndex(uint64_t budget) : budget_{budget} {}

  void insert(Hook hook, uint32_t container);
  void prefetch(uint64_t key) const {
    if (const Row& row = rows_[key >> 32]; !row.slots.empty()) prefetch_line(&row.slots[row.column_of(key)]);
  }
  void probe(uint64_t key, std::vector<uint32_t>& containers) const;

  /// One hook in 2 to this power is kept.
  unsigned level() const { return level_; }
  uint64_t peak_bytes() const { return peak_bytes_; }

 private:
  struct Slot {
    uint32_t key = 0;  ///< the bits that did not choose the row
    uint32_t level : 4 = 0;
    uint32_t container : 28 = 0;  ///< plus one; 0 marks a free slot
  };
  struct Row {
    std::vector<Slot> slots;
    size_t used = 0;

    size_t column_of(uint64_t key) const { return static_cast<uint32_t>(key) * slots.size() >> 32; }
    size_t after(size_t column) const { return column + 1 == slots.size() ? 0 : column + 1; }
    void place(Slot slot);
  };

  void rebuild(Row& row, size_t slots_per_ten_hooks);
  void thin();

  uint64_t budget_;
  uint64_t bytes_ = 0;
  uint64_t peak_bytes_ = 0;
  unsigned level_ = 0;
  std::vector<Row> rows_{size_t{1} << (hook_key_bits - 32)};
};

}  // namespace sf
