#include "commit/upgrade.hpp"

namespace sf {

void upgrade_format(Writer& writer, Observer& observer) {
  Store& store = writer.store();
  // This comes first, so that no older release meets a record that it would take for damage. All of format 1
  // is valid in format 2.
  const bool was_marked_old = required_store_info(store.storage()).format < format_version;
  if (was_marked_old) replace_store_info(store.storage(), encode_store_info(store.id()));
  const TxnId txn = writer.commit("upgrade", [](Transaction& transaction) {
    if (transaction.bundle().is_in_format_1()) transaction.add(Feature{Feature::upgraded});
  });
  if (was_marked_old || txn)
    observer.note(
        concat(store.name(), ": is now in format ", format_version, ", which release 1.0 cannot read"));
}

}  // namespace sf
