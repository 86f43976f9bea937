#include "bundle/known_history.hpp"

#include "bundle/catalog.hpp"

namespace sf {

bool HistoryMark::is_in(Bundle& bundle) const {
  return !txn || (txn <= bundle.state().head && digest_of(bundle, txn) == digest);
}

bool KnownHistory::advance(Bundle& bundle, const HistoryMark& before) {
  const std::lock_guard lock{mutex_};
  const BundleState& state = bundle.state();
  if (store_ && *store_ != state.store)
    throw Error{bundle.name(), ": was replaced by the bundle of another store"};
  if (!last_.is_in(bundle)) {
    if (last_ != before) return false;
    throw Error{bundle.name(),
                ": was replaced, while it was in use, by an older or a diverged copy that lacks transaction ",
                last_.txn, "; start again"};
  }
  store_ = state.store;
  last_ = {state.head, digest_of(bundle, state.head)};
  return true;
}

HistoryMark KnownHistory::last() const {
  const std::lock_guard lock{mutex_};
  return last_;
}

}  // namespace sf
