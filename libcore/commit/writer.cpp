#include "commit/writer.hpp"

#include <chrono>
#include <thread>

#include "bundle/catalog.hpp"

namespace sf {

bool is_out_of_space(const Error& error) {
  if (const auto* io = dynamic_cast<const IoError*>(&error)) return io->is_out_of_space();
  const auto* database = dynamic_cast<const DatabaseError*>(&error);
  return database != nullptr && database->full;
}

Writer::Writer(Store& store, ReserveUse reserve) : store_{store}, reserve_{reserve}, lock_{store.lock()} {
  const Store::Lease bundle = store_.borrow();
  if (!bundle->can_write()) throw IoError{"write", store_.path(), EACCES};
  with_room([&] { return store_.log().catch_up(*bundle); });
  check_counters(*bundle);
  start_ = bundle->state().head;
  // Writing a missing transaction anew would fork the history.
  store_.log().check_no_gap(start_);
  if (reserve_ == ReserveUse::keep) store_.keep_reserve();
}

Writer::~Writer() {
  try {
    abandon_aggregates();
    store_.keep_reserve();
  } catch (const std::exception&) {
    // The next writer tries again.
    return;
  }
}

bool Writer::make_room(const Error& error) {
  return reserve_ == ReserveUse::spend && is_out_of_space(error) && store_.release_reserve();
}

TxnId Writer::commit(std::string_view action, const Build& build, std::string_view token) {
  constexpr unsigned most_attempts = 300;
  for (unsigned attempts = 1; attempts <= most_attempts; ++attempts) {
    if (const auto txn = with_room([&] { return attempt(action, build, token); })) return *txn;
    std::this_thread::sleep_for(std::chrono::milliseconds{random_number() % std::min(4 * attempts, 200U)});
  }
  throw BusyError{store_.storage().location(), ": other writers committed first ", most_attempts,
                  " times in a row"};
}

std::optional<TxnId> Writer::attempt(std::string_view action, const Build& build, std::string_view token) {
  const Store::Lease bundle = store_.borrow();
  store_.log().catch_up(*bundle);
  std::unique_ptr<Upload> upload;
  std::optional<Bundle::Writing> scope{*bundle};
  if (const TxnId head = bundle->state().head; head != start_ && !made(head)) last_rival_ = head;
  if (!token.empty() && has_token(*bundle, token)) return nothing_to_commit();
  Transaction transaction{*bundle, action, token, [&](uint64_t offset, std::string_view bytes) {
                            if (!upload) upload = store_.storage().upload();
                            upload->write(offset, bytes);
                          }};
  build(transaction);
  if (transaction.empty()) return nothing_to_commit();
  const std::vector<AggregateId> retired = retire_orphans(transaction);
  const LogIndexEntry entry = transaction.finish();

  {
    const std::lock_guard lock{aggregate_mutex_};
    std::erase_if(uncommitted_,
                  [&](AggregateId id) { return has_aggregate(*bundle, id) || is_retired(*bundle, id); });
  }
  // A full disk must show now, while nothing is committed.
  scope->prepare();
  if (!publish_segment(*upload, transaction.id(), entry)) return std::nullopt;
  made_.push_back(transaction.id());
  try {
    scope->commit();
  } catch (const Error& error) {
    scope.reset();
    show_in_bundle(*bundle, transaction.id(), error);
  }
  remove_retired(retired);
  return transaction.id();
}

void Writer::remove_retired(const std::vector<AggregateId>& ids) {
  try {
    for (const AggregateId id : ids) store_.storage().remove(aggregate_name(id));
  } catch (const IoError&) {
    // The commit stands, and a compaction removes them too.
    return;
  }
}

std::vector<AggregateId> Writer::retire_orphans(Transaction& transaction) {
  const std::lock_guard lock{aggregate_mutex_};
  std::erase_if(orphans_, [&](AggregateId id) {
    return has_aggregate(transaction.bundle(), id) || is_retired(transaction.bundle(), id);
  });
  for (const AggregateId id : orphans_) transaction.add(AggregatesRetired{id, id});
  return orphans_;
}

// The caller acknowledges what the bundle has, and its last writer may have died before that was durable.
TxnId Writer::nothing_to_commit() {
  if (made_.empty()) store_.disk().sync_directory(directory_of(store_.path()));
  return {};
}

// Readers see only the bundle, so a commit that it lacks is no success.
void Writer::show_in_bundle(Bundle& bundle, TxnId txn, const Error& first_error) {
  try {
    if (is_out_of_space(first_error)) store_.release_reserve();
    store_.log().catch_up(bundle);
    store_.disk().sync_directory(directory_of(store_.path()));
  } catch (const Error& error) {
    throw Error{
        "transaction ", txn,
        " is in the log, but readers will not see it before the next write or sfstream pull: ", error.what()};
  }
}

bool Writer::publish_segment(Upload& upload, TxnId txn, const LogIndexEntry& entry) {
  upload.write(0, concat(LogHeader::encode(store_.id(), {txn, txn}), bytes_of(entry)));
  Log log = store_.log();
  const bool created = upload.publish(segment_name(txn));
  store_.storage().forget();
  // The name is also free once a checkpoint has taken the segment's place.
  if (created) return log.folded_digest_of(txn).value_or(entry.digest) == entry.digest;
  // The name may be taken by this very segment, if the reply to an earlier request was lost.
  if (log.digest_of(txn) != entry.digest) return false;
  store_.storage().sync(segments_folder);
  return true;
}

AggregateId Writer::publish_aggregate(Upload& upload, const std::function<void(AggregateId)>& prepare) {
  Storage& storage = store_.storage();
  for (;;) {
    AggregateId id;
    {
      const Store::Lease bundle = store_.borrow();
      // Ids that other writers have used and deleted look free in the storage.
      store_.log().catch_up(*bundle);
      const Bundle::Reading scope{*bundle};
      id = last_aggregate(*bundle);
    }
    for (bool is_taken = false;;) {
      {
        const std::lock_guard lock{aggregate_mutex_};
        if (is_taken && storage.locks_out_all()) orphans_.push_back(id);
        id = last_aggregate_ = std::max(id, last_aggregate_) + 1;
      }
      is_taken = storage.find(aggregate_name(id)).has_value();
      if (!is_taken) break;
    }
    prepare(id);
    if (!upload.publish(aggregate_name(id))) continue;
    const std::lock_guard lock{aggregate_mutex_};
    if (!store_.is_remote()) uncommitted_.push_back(id);
    return id;
  }
}

void Writer::abandon_aggregates() {
  const std::lock_guard lock{aggregate_mutex_};
  for (const AggregateId id : std::exchange(uncommitted_, {})) store_.storage().remove(aggregate_name(id));
}

void Writer::add_aggregate(Transaction& transaction, const AggregateInfo& aggregate) {
  if (is_retired(transaction.bundle(), aggregate.id) || has_aggregate(transaction.bundle(), aggregate.id)) {
    throw ConflictError{"aggregate ", aggregate.id,
                        " was retired by another writer before it was committed; run this again"};
  }
  transaction.add(aggregate);
}

}  // namespace sf
