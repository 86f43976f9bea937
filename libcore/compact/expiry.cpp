#include "compact/expiry.hpp"

#include "bundle/catalog.hpp"

namespace sf {
namespace {

/// Returns false if the disk has no room for `step`.
bool if_there_is_room(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    if (!is_out_of_space(error)) throw;
    return false;
  }
}

/// Deletes the rows in a copy while others go on writing. That can come early, since no later transaction can
/// tag or use a version beyond the horizon.
void expire_in_copy(Writer& writer, TxnId horizon) {
  Store& store = writer.store();
  std::unique_ptr<Bundle> view = store.private_bundle();
  {
    Bundle::Writing scope{*view};
    NodeEditor{*view}.drop_versions(horizon);
    scope.commit();
  }
  view->shrink(true);
  NewBundle successor{*view, store.file_options()};
  view.reset();
  writer.commit_in(successor, "expire", [&](Transaction& transaction) { transaction.add(Expire{horizon}); });
}

}  // namespace

uint64_t expire_versions(Writer& writer, const CompactRequest& request, bool may_repack) {
  Store& store = writer.store();
  TxnId horizon;
  uint64_t count = 0;
  const bool repacks = store.read([&](Bundle& bundle) {
    horizon = bundle.state().retention.horizon;
    count = find_expirable(bundle, horizon).count;
    return may_repack && count > 0 && (request.snapshot || count > count_versions(bundle) / 8);
  });
  if (repacks && count > request.most_expired_under_lock &&
      if_there_is_room([&] { expire_in_copy(writer, horizon); }))
    return count;
  if (count > 0) writer.commit("expire", [&](Transaction& transaction) { transaction.add(Expire{horizon}); });
  writer.with_room([&] { store.borrow()->shrink(false); });
  if (repacks) if_there_is_room([&] { store.borrow()->shrink(true); });
  return count;
}

}  // namespace sf
