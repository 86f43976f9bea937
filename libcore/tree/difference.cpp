#include "tree/difference.hpp"

namespace sf {
namespace {

bool is_same(Bundle& bundle, const Entry& one, Entry other) {
  if (one.extents && other.extents && one.extents != other.extents &&
      find_extents(bundle, one) == find_extents(bundle, other)) {
    other.extents = one.extents;
  }
  return same_state(one, other);
}

}  // namespace

ChangedPaths::ChangedPaths(Bundle& bundle, TxnId one, TxnId other, Sorter::Order order)
    : sorted_{32 * MiB, order} {
  scan_changed_paths(bundle, std::min(one, other), std::max(one, other),
                     [&](std::string_view path) { sorted_.add(path); });
}

const std::string* ChangedPaths::next() {
  while (const auto path = sorted_.next()) {
    if (*path != last_) return &(last_ = *path);
  }
  return nullptr;
}

void scan_difference(
    const Version& before, const Version& after,
    const std::function<void(const std::optional<Entry>&, const std::optional<Entry>&)>& visit) {
  const auto read_both = [&](const auto& read) {
    return before.read([&](Bundle& bundle) {
      after.check_whole(bundle);
      return read(bundle);
    });
  };
  ChangedPaths paths = read_both([&](Bundle& bundle) {
    return ChangedPaths{bundle, before.txn(), after.txn(), Sorter::Order::ascending};
  });
  for (bool more = true; more;) {
    std::vector<std::pair<std::optional<Entry>, std::optional<Entry>>> page;
    more = read_both([&](Bundle& bundle) {
      for (int count = 0; count < 1024; ++count) {
        const std::string* path = paths.next();
        if (path == nullptr) return false;
        auto old = find_entry(bundle, *path, before.txn());
        auto now = find_entry(bundle, *path, after.txn());
        if (old && now ? !is_same(bundle, *old, *now) : old || now)
          page.emplace_back(std::move(old), std::move(now));
      }
      return true;
    });
    for (const auto& [old, now] : page) visit(old, now);
  }
}

}  // namespace sf
