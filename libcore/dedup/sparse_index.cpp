#include "dedup/sparse_index.hpp"

namespace sf {

void SparseIndex::Row::place(Slot slot) {
  // Content that is stored many times would otherwise build one long cluster.
  constexpr unsigned most_per_key = 2;
  unsigned equal = 0;
  size_t column = column_of(slot.key);
  for (; slots[column].container != 0; column = after(column)) {
    if (slots[column].key == slot.key && ++equal == most_per_key) return;
  }
  slots[column] = slot;
  ++used;
}

void SparseIndex::rebuild(Row& row, size_t slots_per_ten_hooks) {
  std::vector<Slot> kept = std::move(row.slots);
  bytes_ -= kept.size() * sizeof(Slot);
  std::erase_if(kept, [&](Slot slot) { return slot.container == 0 || slot.level < level_; });
  row = {std::vector<Slot>(kept.size() * slots_per_ten_hooks / 10 + 4), 0};
  bytes_ += row.slots.size() * sizeof(Slot);
  for (const Slot slot : kept) row.place(slot);
}

void SparseIndex::thin() {
  ++level_;
  for (Row& row : rows_) {
    if (!row.slots.empty()) rebuild(row, 20);
  }
}

void SparseIndex::insert(Hook hook, uint32_t container) {
  constexpr uint32_t most_containers = (1U << 28) - 1;
  if (hook.level < level_ || container >= most_containers) return;
  Row& row = rows_[hook.key >> 32];
  if (8 * (row.used + 1) > 5 * row.slots.size()) {
    if (bytes_ > budget_) return;
    rebuild(row, 24);
    peak_bytes_ = std::max(peak_bytes_, bytes_);
  }
  row.place({static_cast<uint32_t>(hook.key), hook.level & 15U, (container + 1) & most_containers});
  while (bytes_ > budget_ && level_ + 1 < top_hook_level) thin();
}

void SparseIndex::probe(uint64_t key, std::vector<uint32_t>& containers) const {
  const Row& row = rows_[key >> 32];
  if (row.slots.empty()) return;
  for (size_t column = row.column_of(key); row.slots[column].container != 0; column = row.after(column)) {
    if (row.slots[column].key == static_cast<uint32_t>(key))
      containers.push_back(row.slots[column].container - 1U);
  }
}

}  // namespace sf
