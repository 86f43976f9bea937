#include "tree/version.hpp"

#include "base/moments.hpp"
#include "bundle/catalog.hpp"
#include "tree/cursor.hpp"

namespace sf {
namespace {

void check_version_whole(Bundle& bundle, TxnId txn) {
  if (!is_version_whole(bundle, txn)) {
    throw ExpiredError{bundle.name(), ": version ", txn, " has expired; the oldest without a tag is ",
                       bundle.state().retention.horizon};
  }
}

TxnId txn_of_moment(Bundle& bundle, std::string_view text) {
  Timestamp moment;
  try {
    moment = parse_moment(text);
  } catch (const UsageError&) {
    throw Error{bundle.name(), ": has no tag \"", text, '"'};
  }
  const TxnId txn = last_txn_until(bundle, moment.seconds);
  if (!txn)
    throw Error{bundle.name(), ": has no tag \"", text, "\", and no version that is as old as that time"};
  return txn;
}

}  // namespace

TxnId resolve_version(Bundle& bundle, std::string_view name) {
  const TxnId head = bundle.state().head;
  if (name.empty()) return head;
  TxnId txn;
  if (!parse_number(name, txn.value)) {
    txn = find_tag(bundle, name);
    if (!txn) txn = txn_of_moment(bundle, name);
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

Version::Version(Store& store, std::string_view name)
    : store_{&store}, txn_{store.read([&](Bundle& bundle) { return resolve_version(bundle, name); })} {}

void Version::check_whole(Bundle& bundle) const {
  if (must_be_whole_) check_version_whole(bundle, txn_);
}

std::optional<Entry> Version::find(std::string_view path) const {
  if (path.empty()) return root_entry();
  return read([&](Bundle& bundle) { return find_entry(bundle, path, txn_); });
}

std::optional<Entry> Version::find_in(Bundle& bundle, std::string_view path) const {
  std::optional<Entry> entry = path.empty() ? root_entry() : find_entry(bundle, path, txn_);
  // A row that is found is right even if others of its version have expired. An absence is not.
  if (!entry) check_whole(bundle);
  return entry;
}

std::vector<std::optional<Entry>> Version::find_all(const std::vector<std::string>& paths) const {
  std::vector<std::optional<Entry>> entries;
  entries.reserve(paths.size());
  read([&](Bundle& bundle) {
    for (const std::string& path : paths) entries.push_back(find_entry(bundle, path, txn_));
  });
  return entries;
}

Entry Version::get(std::string_view given) const {
  std::optional<Entry> entry = find(EntryPath::parse(given).str());
  if (!entry) throw no_such_entry();
  return std::move(*entry);
}

void Version::scan(const PathRange& range, Detail detail, const Visit& visit) const {
  for (EntryCursor cursor{*this, range, detail}; Entry* entry = cursor.peek(); cursor.advance())
    visit(*entry);
}

std::vector<Entry> Version::children(std::string_view directory, std::string_view after, size_t limit,
                                     Detail detail) const {
  std::vector<Entry> found;
  visit_children(directory, after, detail, [&](Entry& entry) {
    found.push_back(std::move(entry));
    return found.size() < limit;
  });
  return found;
}

void Version::visit_children(std::string_view directory, std::string_view after, Detail detail,
                             const std::function<bool(Entry&)>& visit) const {
  PathRange rest = PathRange::beneath(directory);
  const size_t name_at = rest.first.size();
  if (!after.empty()) rest.first = just_after(join_path(directory, after));
  read([&](Bundle& bundle) { scan_shallow(bundle, std::move(rest), name_at, txn_, detail, visit); });
}

void Version::scan_children(std::string_view directory, Detail detail, const Visit& visit) const {
  for (auto cursor = EntryCursor::over_children(*this, directory, detail); Entry* entry = cursor.peek();
       cursor.advance())
    visit(*entry);
}

void Version::scan_tree(const Entry& top, Detail detail, const Visit& visit) const {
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

}  // namespace sf
