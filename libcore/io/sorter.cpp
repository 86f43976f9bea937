#include "io/sorter.hpp"

#include <algorithm>
#include <bit>
#include <future>

#include "base/coding.hpp"
#include "base/prefetch.hpp"

namespace sf {
namespace {

uint64_t prefix_of(std::string_view record) {
  // A copy of a known length needs no call.
  return record.size() >= sizeof(uint64_t) ? load_sortable(&record.front())
                                           : std::byteswap(load<uint64_t>(record));
}

}  // namespace

class Sorter::Runs {
 public:
  explicit Runs(Order order) : order_{order} {}

  /// Sorts and writes it on another thread, and leaves an empty one in its place.
  void add(Arena& arena) {
    wait();
    std::swap(arena, leaving_);
    writing_ = std::async([this] { write(); });
  }

  void release_memory() {
    wait();
    std::exchange(leaving_, {});
  }

  void start_merging() {
    release_memory();
    for (SpillBuffer::RecordReader& reader : readers_) {
      const std::string_view record = reader.next().value_or("");
      heads_.push_back({prefix_of(record), record, &reader});
    }
    std::ranges::make_heap(heads_, Later{order_});
  }

  std::optional<std::string_view> next() {
    if (std::exchange(has_taken_, true) && !heads_.empty()) {
      Head& last = heads_.back();
      if (const auto record = last.reader->next()) {
        // The processor cannot follow hundreds of runs by itself.
        constexpr size_t bytes_ahead = 128;
        prefetch_line(record->data() + bytes_ahead);
        last = {prefix_of(*record), *record, last.reader};
        std::ranges::push_heap(heads_, Later{order_});
      } else {
        heads_.pop_back();
      }
    }
    if (heads_.empty()) return std::nullopt;
    std::ranges::pop_heap(heads_, Later{order_});
    return heads_.back().record;
  }

 private:
  struct Head {
    uint64_t prefix;
    std::string_view record;
    SpillBuffer::RecordReader* reader;
  };
  struct Later {
    Order order;
    bool operator()(const Head& one, const Head& other) const {
      const Head& a = order == Order::ascending ? one : other;
      const Head& b = order == Order::ascending ? other : one;
      return a.prefix != b.prefix ? a.prefix > b.prefix : a.record > b.record;
    }
  };

  void wait() {
    if (writing_.valid()) writing_.get();
  }

  void write() {
    leaving_.sort(order_);
    const uint64_t first = file_.size();
    constexpr size_t distance = 8;
    const std::vector<Key>& keys = leaving_.keys;
    for (size_t at = 0; at < keys.size(); ++at) {
      if (at + distance < keys.size()) prefetch_line(leaving_.record_of(keys[at + distance]).data());
      file_.add_record(leaving_.record_of(keys[at]));
    }
    readers_.emplace_back(file_, first, file_.size());
    leaving_.keys.clear();
    leaving_.bytes.clear();
  }

  Order order_;
  SpillBuffer file_{256 * KiB};
  Arena leaving_;
  std::vector<SpillBuffer::RecordReader> readers_;
  /// A heap, but for the one that was last taken, which is at the back.
  std::vector<Head> heads_;
  bool has_taken_ = false;
  /// Last, since its destructor waits for the thread.
  std::future<void> writing_;
};

Sorter::Sorter(size_t budget, Order order) : budget_{std::min<size_t>(budget, GiB)}, order_{order} {}
Sorter::Sorter(Sorter&&) noexcept = default;
Sorter& Sorter::operator=(Sorter&&) noexcept = default;
Sorter::~Sorter() = default;

void Sorter::add(std::string_view record) {
  arena_.keys.push_back(
      {prefix_of(record), static_cast<uint32_t>(arena_.bytes.size()), static_cast<uint32_t>(record.size())});
  arena_.bytes += record;
  ++count_;
  if (arena_.bytes.size() + arena_.keys.size() * sizeof(Key) > budget_) spill();
}

void Sorter::Arena::sort(Order order) {
  std::sort(keys.begin(), keys.end(), [&](const Key& a, const Key& b) {
    return a.prefix != b.prefix ? a.prefix < b.prefix : record_of(a) < record_of(b);
  });
  if (order == Order::descending) std::reverse(keys.begin(), keys.end());
}

void Sorter::spill() {
  if (runs_) return runs_->add(arena_);
  runs_ = std::make_unique<Runs>(order_);
  runs_->add(arena_);
  // From now on one half of the memory is filled while the other is written.
  runs_->release_memory();
  budget_ /= 2;
}

std::optional<std::string_view> Sorter::next() {
  if (!std::exchange(reading_, true)) {
    if (runs_) {
      if (!arena_.keys.empty()) spill();
      std::exchange(arena_, {});
      runs_->start_merging();
    } else {
      arena_.sort(order_);
    }
  }
  if (runs_) return runs_->next();
  if (position_ == arena_.keys.size()) return std::nullopt;
  return arena_.record_of(arena_.keys[position_++]);
}

}  // namespace sf
