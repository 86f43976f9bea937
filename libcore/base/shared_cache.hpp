#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace sf {

/// A thread-safe cache, bounded by weight, that drops its oldest values first.
template <class Key, class Value>
class SharedCache {
 public:
  using Handle = std::shared_ptr<const Value>;

  explicit SharedCache(size_t budget) : budget_{budget} {}

  Handle find(const Key& key) const {
    const std::lock_guard lock{mutex_};
    const auto found = values_.find(key);
    return found == values_.end() ? nullptr : found->second;
  }

  Handle insert(const Key& key, Value value, size_t weight) {
    Handle handle = std::make_shared<const Value>(std::move(value));
    const std::lock_guard lock{mutex_};
    if (!values_.emplace(key, handle).second) return handle;
    order_.emplace_back(key, weight);
    for (weight_ += weight; weight_ > budget_ && order_.size() > 1; order_.pop_front()) {
      values_.erase(order_.front().first);
      weight_ -= order_.front().second;
    }
    return handle;
  }

  void clear() {
    const std::lock_guard lock{mutex_};
    values_.clear();
    order_.clear();
    weight_ = 0;
  }

 private:
  size_t budget_;
  size_t weight_ = 0;
  mutable std::mutex mutex_;
  std::unordered_map<Key, Handle> values_;
  std::deque<std::pair<Key, size_t>> order_;
};

}  // namespace sf
