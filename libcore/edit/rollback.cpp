#include "bundle/scratch_map.hpp"
#include "commit/tree_editor.hpp"
#include "commit/writer.hpp"
#include "edit/edit.hpp"
#include "tree/difference.hpp"

namespace sf {
namespace {

class Rollback {
 public:
  Rollback(Transaction& transaction, TxnId target)
      : tree_{transaction}, bundle_{transaction.bundle()}, target_{target} {}

  void run() {
    const TxnId head = tree_.transaction().id() - 1;
    ChangedPaths deepest_first{bundle_, target_, head, Sorter::Order::descending};
    ChangedPaths parents_first{bundle_, target_, head, Sorter::Order::ascending};
    while (const std::string* path = deepest_first.next()) clear(*path);
    while (const std::string* path = parents_first.next()) {
      if (const std::optional<Entry> old = find_entry(bundle_, *path, target_)) restore(*old);
    }
    if (const std::optional<Entry> root = find_root(bundle_, target_)) tree_.set_root(*root);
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

}  // namespace

void roll_back(Store& store, const std::string& version) {
  Writer{store}.commit("rollback", [&](Transaction& transaction) {
    Rollback{transaction, resolve_version(transaction.bundle(), version)}.run();
  });
}

}  // namespace sf
