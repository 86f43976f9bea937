#include "store/snapshot.hpp"

#include "bundle/catalog.hpp"

namespace sf {
namespace {

constexpr size_t largest_page = 2048;
constexpr size_t page_bytes = MiB;

void check_version_whole(Bundle& bundle, TxnId txn) {
  if (!is_version_whole(bundle, txn)) {
    throw ExpiredError{bundle.name(), ": version ", txn, " has expired; the oldest without a tag is ",
                       bundle.state().retention.horizon};
  }
}

/// The first path that sorts after `path`.
std::string just_after(std::string_view path) {
  return concat(path, '\1');
}

}  // namespace

TxnId resolve_version(Bundle& bundle, std::string_view name) {
  const TxnId head = bundle.state().head;
  if (name.empty()) return head;
  TxnId txn;
  if (!parse_number(name, txn.value)) {
    txn = find_tag(bundle, name);
    if (!txn) throw Error{bundle.name(), ": has no tag \"", name, '"'};
  }
  if (!txn || txn > head) throw Error{bundle.name(), ": has no transaction ", txn, "; its last is ", head};
  check_version_whole(bundle, txn);
  return txn;
}

Entry root_entry() {
  return {.id = root_node, .attributes = {.mode = S_IFDIR | 0755}};
}

PathError no_such_entry() {
  return PathError{"not in the store"};
}

Snapshot::Snapshot(Store& store, std::string_view version)
    : store_{&store}, txn_{store.read([&](Bundle& bundle) { return resolve_version(bundle, version); })} {}

void Snapshot::check_whole(Bundle& bundle) const {
  check_version_whole(bundle, txn_);
}

std::optional<Entry> Snapshot::find(std::string_view path) const {
  if (path.empty()) return root_entry();
  return read([&](Bundle& bundle) { return find_entry(bundle, path, txn_); });
}

Entry Snapshot::get(std::string_view given) const {
  std::optional<Entry> entry = find(EntryPath::parse(given).str());
  if (!entry) throw no_such_entry();
  return std::move(*entry);
}

void Snapshot::scan(const PathRange& range, Detail detail, const Visit& visit) const {
  for (EntryCursor cursor{*this, range, detail}; Entry* entry = cursor.peek(); cursor.advance())
    visit(*entry);
}

std::vector<Entry> Snapshot::children(std::string_view directory, std::string_view after, size_t limit,
                                      Detail detail) const {
  std::vector<Entry> found;
  visit_children(directory, after, detail, [&](Entry& entry) {
    found.push_back(std::move(entry));
    return found.size() < limit;
  });
  return found;
}

void Snapshot::visit_children(std::string_view directory, std::string_view after, Detail detail,
                              const std::function<bool(Entry&)>& visit) const {
  PathRange rest = PathRange::beneath(directory);
  const size_t name_at = rest.first.size();
  if (!after.empty()) rest.first = just_after(join_path(directory, after));
  read([&](Bundle& bundle) {
    for (;;) {
      std::string leap;
      scan_entries(bundle, rest, txn_, detail, [&](Entry& entry) {
        if (const size_t slash = entry.path.find('/', name_at); slash != std::string::npos) {
          leap = PathRange::beneath(entry.path.substr(0, slash)).end;
          return false;
        }
        return visit(entry);
      });
      if (leap <= rest.first) return;
      rest.first = std::move(leap);
    }
  });
}

void Snapshot::scan_children(std::string_view directory, Detail detail, const Visit& visit) const {
  for (std::string after;;) {
    std::vector<Entry> page = children(directory, after, largest_page, detail);
    if (!page.empty()) after = name_of(page.back().path);
    for (Entry& entry : page) visit(entry);
    if (page.size() < largest_page) return;
  }
}

void Snapshot::scan_tree(const Entry& top, Detail detail, const Visit& visit) const {
  if (Entry first = top; !top.path.empty()) visit(first);
  if (!top.is_directory()) return;
  // Byte order differs from tree order only where a sibling such as "a.b" comes between "a" and "a/b".
  // There a second cursor fetches the contents early, and the first leaps over them later.
  struct Level {
    EntryCursor cursor;
    std::vector<std::string> fetched_early;
  };
  std::vector<Level> levels;
  levels.push_back({{*this, PathRange::beneath(top.path), detail}, {}});
  while (!levels.empty()) {
    Level& level = levels.back();
    Entry* entry = level.cursor.peek();
    if (entry == nullptr) {
      levels.pop_back();
    } else if (!level.fetched_early.empty() && entry->path >= level.fetched_early.back() + '/') {
      level.cursor.skip_to(PathRange::beneath(level.fetched_early.back()).end);
      level.fetched_early.pop_back();
    } else {
      const std::string directory = entry->is_directory() ? entry->path : "";
      visit(*entry);
      level.cursor.advance();
      const Entry* next = directory.empty() ? nullptr : level.cursor.peek();
      if (next != nullptr && next->path < directory + '/') {
        level.fetched_early.push_back(directory);
        levels.push_back({{*this, PathRange::beneath(directory), detail}, {}});
      }
    }
  }
}

void EntryCursor::fill() {
  position_ = filled_ = 0;
  page_.resize(std::max(page_.size(), page_size_));
  exhausted_ = true;
  size_t bytes = 0;
  snapshot_.read([&](Bundle& bundle) {
    scan_entries(bundle, rest_, snapshot_.txn(), detail_, [&](Entry& entry) {
      bytes += entry.path.size() + entry.attributes.xattrs.size();
      // Swapping hands the old strings' memory back to the scan.
      if (detail_ == Detail::path) {
        page_[filled_++].path.swap(entry.path);
      } else {
        page_[filled_++] = entry;
      }
      exhausted_ = filled_ < page_size_ && bytes < page_bytes;
      return exhausted_;
    });
  });
  if (!exhausted_) {
    std::string next = just_after(page_[filled_ - 1].path);
    if (next <= rest_.first)
      throw DamageError{snapshot_.store().path(), ": the bundle is damaged (its paths are out of order)"};
    rest_.first = std::move(next);
  }
  page_size_ = std::min(4 * page_size_, largest_page);
}

void EntryCursor::skip_to(std::string_view path) {
  while (position_ < filled_ && page_[position_].path < path) ++position_;
  if (position_ == filled_ && path > rest_.first) {
    rest_.first = path;
    page_size_ = 16;
  }
}

}  // namespace sf
