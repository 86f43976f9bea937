#include "table/path_index.hpp"

namespace sf {

void PathIndex::Builder::finish(const std::function<void(std::span<const uint32_t>)>& write) const {
  const uint64_t first_choices = std::bit_ceil(2 * (hashes_.size() / sizeof(uint32_t)) + 1);
  const size_t window = std::min<uint64_t>(window_slots_, first_choices);
  // What runs over the end of a window is the start of the next.
  std::vector<uint32_t> slots;
  slots.reserve(window + KiB);
  for (uint64_t start = 0; start < first_choices; start += window) {
    slots.resize(std::max(slots.size(), window));
    uint32_t number = 0;
    hashes_.visit([&](std::string_view hashes) {
      for (; !hashes.empty(); hashes.remove_prefix(sizeof(uint32_t))) {
        ++number;
        uint64_t slot = (load<uint32_t>(hashes) & (first_choices - 1)) - start;
        if (slot >= window) continue;
        while (slot < slots.size() && slots[slot] != 0) ++slot;
        (slot < slots.size() ? slots[slot] : slots.emplace_back()) = number;
      }
    });
    write(std::span{slots}.first(window));
    slots.erase(slots.begin(), slots.begin() + static_cast<ptrdiff_t>(window));
  }
  slots.push_back(0);
  write(slots);
}

}  // namespace sf
