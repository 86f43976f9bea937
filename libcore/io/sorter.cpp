#include "io/sorter.hpp"

#include <algorithm>

#include "base/coding.hpp"

namespace sf {

Sorter::Sorter(size_t budget, Order order) : budget_{std::min<size_t>(budget, GiB)}, order_{order} {}

void Sorter::add(std::string_view record) {
  std::array<char, 8> prefix{};
  record.copy(prefix.data(), prefix.size());
  keys_.push_back({load_sortable(prefix.data()), static_cast<uint32_t>(arena_.size()),
                   static_cast<uint32_t>(record.size())});
  arena_ += record;
  ++count_;
  if (arena_.size() + keys_.size() * sizeof(Key) > budget_) spill();
}

void Sorter::sort_keys() {
  std::sort(keys_.begin(), keys_.end(), [&](const Key& a, const Key& b) {
    return a.prefix != b.prefix ? a.prefix < b.prefix : record_of(a) < record_of(b);
  });
  if (order_ == Order::descending) std::reverse(keys_.begin(), keys_.end());
}

void Sorter::spill() {
  if (!spilled_) spilled_ = std::make_unique<SpillBuffer>(256 * KiB);
  sort_keys();
  const uint64_t first = spilled_->size();
  for (const Key& key : keys_) spilled_->add_record(record_of(key));
  runs_.push_back({{*spilled_, first, spilled_->size()}, {}});
  keys_.clear();
  arena_.clear();
}

std::optional<std::string_view> Sorter::next() {
  if (spilled_) return next_merged();
  if (!std::exchange(reading_, true)) sort_keys();
  if (position_ == keys_.size()) return std::nullopt;
  return record_of(keys_[position_++]);
}

std::optional<std::string_view> Sorter::next_merged() {
  const auto later = [&](const Run& a, const Run& b) {
    return order_ == Order::ascending ? a.head > b.head : a.head < b.head;
  };
  if (!std::exchange(reading_, true)) {
    if (!keys_.empty()) spill();
    std::string{}.swap(arena_);
    std::vector<Key>{}.swap(keys_);
    for (Run& run : runs_) run.head = run.reader.next().value_or("");
    std::make_heap(runs_.begin(), runs_.end(), later);
  } else if (!runs_.empty()) {
    if (const auto head = runs_.back().reader.next()) {
      runs_.back().head = *head;
      std::push_heap(runs_.begin(), runs_.end(), later);
    } else {
      runs_.pop_back();
    }
  }
  if (runs_.empty()) return std::nullopt;
  std::pop_heap(runs_.begin(), runs_.end(), later);
  return runs_.back().head;
}

}  // namespace sf
