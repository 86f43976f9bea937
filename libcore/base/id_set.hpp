#pragma once

#include <bitset>
#include <cstdint>
#include <memory>
#include <unordered_map>

namespace sf {

/// A set of ids at one bit each, for ids that were handed out in runs.
template <class Key>
class IdSet {
 public:
  /// Returns whether `id` was new.
  bool insert(Key id) {
    std::bitset<page_size>& page = pages_[id.value / page_size];
    if (page[id.value % page_size]) return false;
    page[id.value % page_size] = true;
    return true;
  }

  bool contains(Key id) const {
    const auto page = pages_.find(id.value / page_size);
    return page != pages_.end() && page->second[id.value % page_size];
  }

  bool empty() const { return pages_.empty(); }
  void clear() { pages_.clear(); }

 private:
  static constexpr uint64_t page_size = 4096;
  std::unordered_map<uint64_t, std::bitset<page_size>> pages_;
};

}  // namespace sf
