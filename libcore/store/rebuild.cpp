#include "store/rebuild.hpp"

#include "bundle/catalog.hpp"

namespace sf {

std::string bundle_path(const StoreAddress& address) {
  struct stat status{};
  const bool is_link = ::lstat(address.bundle.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
  return is_link ? resolved_path(address.bundle) : address.bundle;
}

bool bundle_exists(const std::string& path) {
  const std::optional<struct stat> status = status_if_exists(path);
  if (status && !S_ISREG(status->st_mode)) throw Error{path, ": is not an sftools bundle"};
  return status.has_value();
}

NewBundle start_bundle(const StoreAddress& address, const std::string& path, const Storage& storage,
                       const StoreInfo& info) {
  const Access access = address.found_store ? Access{}
                                            : Access::of(path).value_or(storage.access().value_or(
                                                  Access{address.sharing.value_or(Sharing::nobody)}));
  return {path, info, location_to_record(path, storage.location()), access, {address.disk, address.patience}};
}

void refuse_doubt(const std::string& bundle, const RecordedLocation& own) {
  if (own.rival.empty()) return;
  throw Error{bundle,       ": records the data location ",
              own.location, ", and has the copy ",
              own.rival,    " beside it; say which is its own with sfstream pull --data"};
}

bool has_later_aggregates(Log log, Bundle& bundle) {
  const TxnId head = bundle.fresh_state().head;
  if (log.digest_of(head)) return false;
  const std::unique_ptr<Bundle> replayed = Bundle::create("", log.store(), "");
  try {
    log.catch_up(*replayed, log.storage().can_list() ? LogPieces{log.storage()}.last() : head);
  } catch (const DamageError&) {
    return false;
  }
  const AggregateId last = last_aggregate(*replayed);
  const Bundle::Reading scope{bundle};
  return replayed->state().head < head && std::ranges::any_of(
                                              all_aggregates(bundle),
                                              [&](const AggregateInfo& aggregate) {
                                                return aggregate.id > last &&
                                                       log.storage().find(aggregate_name(aggregate.id));
                                              });
}

TxnId rebuild_bundle(const StoreAddress& given, Observer& observer) {
  const StoreAddress address = with_bundle(given);
  const std::string path = bundle_path(address);
  std::optional<BundleState> old;
  if (bundle_exists(path)) {
    if (!Bundle::is_bundle(path))
      throw Error{path, ": is not an sftools bundle; move it away to make one under this name"};
    try {
      old = Bundle::open(path)->state();
    } catch (const DamageError&) {
      observer.note("the old bundle cannot be read");
    }
  }
  const RecordedLocation own =
      find_recorded_location(path, old ? old->data_location : "", old ? old->store : StoreId{});
  if (address.data.empty()) refuse_doubt(path, own);
  const std::shared_ptr<Storage> storage = storage_for(address, own.location);
  const StoreInfo info = required_store_info(*storage);
  if (old && old->store != info.id)
    throw Error{path, ": is the bundle of another store than the one in ", storage->location()};

  NewBundle made = start_bundle(address, path, *storage, info);
  Log log{*storage, info.id};
  log.catch_up(made.bundle());
  TxnId head = made.bundle().state().head;
  if (old && old->head > head && address.found_store) {
    observer.note(concat(address.data, ": ends at transaction ", head, ", and had ", old->head,
                         " when it was last used here"));
  } else if (old && old->head > head) {
    throw DamageError{
        path,
        ": knows transaction ",
        old->head,
        ", and the log ends at ",
        head,
        "; if the data location is an older copy, move the bundle away, and otherwise run sfcheck --repair"};
  }
  made.sync();
  made.replace([&] {
    log.catch_up(made.bundle());
    head = made.bundle().state().head;
  });
  return head;
}

}  // namespace sf
