#include "tree/history.hpp"

namespace sf {

TxnSummary summarize_txn(Store& store, TxnId txn) {
  return store.read([&](Bundle& bundle) {
    const std::optional<PastTxn> found = find_txn(bundle, txn);
    if (!found)
      throw DamageError{bundle.name(), ": the bundle is damaged (transaction ", txn, " is missing)"};
    return TxnSummary{found->txn, find_author(bundle, txn), seq_after(bundle, txn) - found->txn.first_seq,
                      is_version_whole(bundle, txn)};
  });
}

TxnId txn_at_time(Store& store, Timestamp time) {
  return store.read([&](Bundle& bundle) { return last_txn_until(bundle, time.seconds); });
}

std::vector<Tag> list_tags(Store& store) {
  return store.read(all_tags);
}

}  // namespace sf
