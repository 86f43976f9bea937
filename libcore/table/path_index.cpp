#include "table/path_index.hpp"

namespace sf {

void PathIndex::Builder::add(std::string_view path) {
  const uint32_t hash = hash_of(path);
  Window& window = windows_[first_choice(hash, window_count)];
  window.rest.push_back({hash, ++rows_});
  if (window.rest.size() < rows_per_block) return;
  window.blocks.push_back(blocks_.size());
  blocks_.append({reinterpret_cast<const char*>(window.rest.data()), rows_per_block * sizeof(Row)});
  window.rest.clear();
}

void PathIndex::Builder::finish(const std::function<void(std::span<const uint32_t>)>& write) const {
  const uint64_t first_choices =
      std::clamp<uint64_t>(std::bit_ceil(uint64_t{2} * rows_ + 1), window_count, uint64_t{1} << 32);
  const size_t window_size = first_choices / window_count;
  // What runs over the end of a window is the start of the next.
  std::vector<uint32_t> slots;
  const auto insert = [&](std::span<const Row> rows) {
    for (const Row row : rows) {
      size_t slot = first_choice(row.hash, first_choices) & (window_size - 1);
      while (slot < slots.size() && slots[slot] != 0) ++slot;
      (slot < slots.size() ? slots[slot] : slots.emplace_back()) = row.number;
    }
  };
  std::vector<Row> block(rows_per_block);
  for (const Window& window : windows_) {
    slots.resize(std::max(slots.size(), window_size));
    for (const uint64_t offset : window.blocks) {
      blocks_.read(offset, reinterpret_cast<char*>(block.data()), rows_per_block * sizeof(Row));
      insert(block);
    }
    insert(window.rest);
    write(std::span{slots}.first(window_size));
    slots.erase(slots.begin(), slots.begin() + static_cast<ptrdiff_t>(window_size));
  }
  slots.push_back(0);
  write(slots);
}

}  // namespace sf
