#include <set>

#include "bundle/scratch_map.hpp"
#include "commit/tree_editor.hpp"
#include "commit/writer.hpp"
#include "edit/edit.hpp"
#include "tree/difference.hpp"

namespace sf {
namespace {

/// The paths that a rollback covers.
class Scope {
 public:
  /// Throws unless one of the two versions has each path.
  Scope(Bundle& bundle, TxnId target, const std::vector<std::string>& paths) {
    for (const std::string& given : paths) {
      const std::string& path = *tops_.insert(EntryPath::parse(given).str()).first;
      const bool is_old = path.empty() || find_entry(bundle, path, target);
      if (!is_old && !find_entry(bundle, path, end_of_time))
        throw Error{given, ": is in neither version; nothing was done"};
      for (std::string_view above = parent_of(path); is_old && !above.empty(); above = parent_of(above)) {
        const std::optional<Entry> now = find_entry(bundle, above, end_of_time);
        if (now && !now->is_directory())
          throw Error{given, ": lies beneath ", above, ", which is no directory now; nothing was done"};
        if (!now) missing_parents_.emplace(above);
      }
    }
    if (paths.empty()) tops_.insert("");
  }

  bool has(std::string_view path) const {
    if (missing_parents_.contains(path)) return true;
    while (!tops_.contains(path) && !path.empty()) path = parent_of(path);
    return tops_.contains(path);
  }

 private:
  std::set<std::string, std::less<>> tops_;
  std::set<std::string, std::less<>> missing_parents_;
};

class Rollback {
 public:
  Rollback(Transaction& transaction, TxnId target)
      : tree_{transaction}, bundle_{transaction.bundle()}, target_{target} {}

  void run(const Scope& scope) {
    const TxnId head = tree_.transaction().id() - 1;
    ChangedPaths deepest_first{bundle_, target_, head, Sorter::Order::descending};
    ChangedPaths parents_first{bundle_, target_, head, Sorter::Order::ascending};
    while (const std::string* path = deepest_first.next()) {
      if (scope.has(*path)) clear(*path);
    }
    while (const std::string* path = parents_first.next()) {
      if (const std::optional<Entry> old =
              scope.has(*path) ? find_entry(bundle_, *path, target_) : std::nullopt)
        restore(*old);
    }
    if (const std::optional<Entry> root = scope.has("") ? find_root(bundle_, target_) : std::nullopt)
      tree_.set_root(*root);
  }

 private:
  static bool is_unchanged(const Entry& old, const Entry& now) {
    return old.id == now.id && same_state(old, now) && old.attributes.origin == now.attributes.origin;
  }

  void clear(const std::string& path) {
    const std::optional<Entry> now = tree_.find(path);
    if (!now) return;
    const std::optional<Entry> old = find_entry(bundle_, path, target_);
    const bool can_update =
        old && old->type() == now->type() && !old->attributes.linked && !now->attributes.linked;
    if (!can_update && !(old && is_unchanged(*old, *now))) tree_.remove(*now);
  }

  void restore(Entry old) {
    if (const std::optional<Entry> now = tree_.find(old.path)) {
      if (!same_state(old, *now) || old.attributes.origin != now->attributes.origin) tree_.update(*now, old);
      return;
    }
    if (const std::optional<Entry> sibling = old.attributes.linked ? restored_name_of(old) : std::nullopt)
      return tree_.link(*sibling, old.path);
    if (old.attributes.linked) restored_.set(encode(old.id), old.path);
    // A reader of the stream has seen the old id deleted.
    old.id = {};
    tree_.create(std::move(old));
  }

  std::optional<Entry> restored_name_of(const Entry& old) {
    if (const auto path = restored_.find(encode(old.id))) return tree_.find(*path);
    const std::optional<Entry> name = tree_.any_name_of(old.id);
    return name && is_unchanged(old, *name) ? name : std::nullopt;
  }

  TreeEditor tree_;
  Bundle& bundle_;
  TxnId target_;
  ScratchMap restored_;
};

void preview_rollback(Store& store, const RollbackRequest& request) {
  store.follow_privately();
  const Version target{store, request.version};
  const Scope scope = store.read([&](Bundle& bundle) { return Scope{bundle, target.txn(), request.paths}; });
  scan_difference(Version{store}, target,
                  [&](const std::optional<Entry>& now, const std::optional<Entry>& old) {
                    if (const std::string& path = (now ? now : old).value().path; scope.has(path))
                      request.dry_run(!now ? "add" : old ? "update" : "delete", path);
                  });
}

}  // namespace

void roll_back(Store& store, const RollbackRequest& request) {
  if (request.dry_run) return preview_rollback(store, request);
  Writer{store}.commit("rollback", [&](Transaction& transaction) {
    const TxnId target = resolve_version(transaction.bundle(), request.version);
    Rollback{transaction, target}.run({transaction.bundle(), target, request.paths});
  });
}

}  // namespace sf
