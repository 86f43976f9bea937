#pragma once

#include <memory>
#include <vector>

#include "io/spill_buffer.hpp"

namespace sf {

/// Sorts byte strings within a memory budget; what does not fit is merged from a temporary file.
class Sorter {
 public:
  enum class Order : uint8_t { ascending, descending };

  explicit Sorter(size_t budget = 32 * MiB, Order order = Order::ascending);
  Sorter(Sorter&& other) noexcept;
  Sorter& operator=(Sorter&& other) noexcept;
  ~Sorter();

  void add(std::string_view record);
  /// The next record in order, valid until the next call. Nothing can be added afterwards.
  std::optional<std::string_view> next();
  uint64_t count() const { return count_; }

 private:
  struct Key {
    uint64_t prefix;
    uint32_t offset;
    uint32_t length;
  };
  /// Records in memory.
  struct Arena {
    std::string bytes;
    std::vector<Key> keys;

    std::string_view record_of(const Key& key) const { return {bytes.data() + key.offset, key.length}; }
    void sort(Order order);
  };
  /// Sorted runs in a temporary file.
  class Runs;

  void spill();

  size_t budget_;
  Order order_;
  uint64_t count_ = 0;
  Arena arena_;
  size_t position_ = 0;
  bool reading_ = false;
  std::unique_ptr<Runs> runs_;
};

}  // namespace sf
