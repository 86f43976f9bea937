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

class Writer::Locked {
 public:
  explicit Locked(Writer& writer) : writer_{writer}, in_process_{writer.commit_mutex_} {
    std::this_thread::sleep_until(writer_.next_lock_at_);
    lock_ = writer_.store_.lock();
    since_ = std::chrono::steady_clock::now();
  }
  Locked(const Locked&) = delete;
  // The kernel's lock is not fair. After a long hold, whoever waits gets time to take it.
  ~Locked() {
    const auto now = std::chrono::steady_clock::now();
    if (now - since_ > std::chrono::milliseconds{50})
      writer_.next_lock_at_ = now + std::chrono::milliseconds{8};
  }

 private:
  Writer& writer_;
  std::lock_guard<std::mutex> in_process_;
  std::unique_ptr<WriterLock> lock_;
  std::chrono::steady_clock::time_point since_;
};

Writer::Writer(Store& store, Rehearsal /*unused*/)
    : store_{store},
      reserve_{ReserveUse::keep},
      rehearsal_{store.private_bundle()},
      start_{rehearsal_->state().head} {}

Writer::Writer(Store& store, ReserveUse reserve, const std::optional<Turn>& turn)
    : store_{store}, reserve_{reserve}, claims_{with_room([&] { return store.start_writing(); })} {
  if (turn)
    claims_.take_turn(turn->work, store_.address().patience,
                      concat(store_.data_location(), ": ", turn->obstacle));
  if (reserve_ == ReserveUse::spend) claims_.claim_reserve();
  const Store::Lease bundle = store_.borrow();
  if (!bundle->can_write()) throw IoError{"write", store_.path(), EACCES};
  with_room([&] { return store_.log().catch_up(*bundle); });
  check_counters(*bundle);
  start_ = bundle->state().head;
  first_new_chunk_ = bundle->state().next.chunk;
  // Writing a missing transaction anew would fork the history.
  store_.log().check_no_gap(start_);
  if (reserve_ == ReserveUse::keep) keep_reserve();
}

Writer::~Writer() {
  if (is_rehearsal()) return;
  try {
    abandon_aggregates();
    keep_reserve();
  } catch (const std::exception&) {
    // The next writer tries again.
    return;
  }
}

void Writer::keep_reserve() {
  if (!claims_.is_reserve_claimed_by_another()) store_.keep_reserve();
}

bool Writer::make_room(const Error& error) {
  return reserve_ == ReserveUse::spend && is_out_of_space(error) && store_.release_reserve();
}

TxnId Writer::commit(std::string_view action, const Build& build, std::string_view token) {
  if (is_rehearsal()) return rehearse(action, build);
  return until_won([&] {
    const Locked locked{*this};
    return with_room([&] { return attempt(*store_.borrow(), action, build, token); });
  });
}

TxnId Writer::commit_in(NewBundle& successor, std::string_view action, const Build& build) {
  store_.log().catch_up(successor.bundle());
  successor.sync();
  const Locked locked{*this};
  TxnId txn;
  try {
    successor.replace(
        [&] { txn = until_won([&] { return attempt(successor.bundle(), action, build, {}); }); });
  } catch (const IoError& error) {
    // The bundle may be one that cannot be renamed.
    if (!txn) throw;
    show_in_bundle(*store_.borrow(), txn, error);
  }
  return txn;
}

TxnId Writer::rehearse(std::string_view action, const Build& build) {
  Bundle::Writing scope{*rehearsal_};
  Transaction transaction{*rehearsal_, action, {}};
  build(transaction);
  if (transaction.empty()) return {};
  transaction.finish();
  scope.commit();
  return made_.emplace_back(transaction.id());
}

TxnId Writer::until_won(const std::function<std::optional<TxnId>()>& attempt) {
  constexpr unsigned most_attempts = 300;
  for (unsigned attempts = 1; attempts <= most_attempts; ++attempts) {
    if (const auto txn = attempt()) return *txn;
    std::this_thread::sleep_for(std::chrono::milliseconds{random_number() % std::min(4 * attempts, 200U)});
  }
  throw BusyError{store_.storage().location(), ": other writers committed first ", most_attempts,
                  " times in a row"};
}

std::optional<TxnId> Writer::attempt(Bundle& bundle, std::string_view action, const Build& build,
                                     std::string_view token) {
  store_.log().catch_up(bundle);
  std::unique_ptr<Upload> upload;
  std::optional<Bundle::Writing> scope{bundle};
  if (const TxnId head = bundle.state().head; head != start_ && !made(head)) last_rival_ = head;
  if (!token.empty() && has_token(bundle, token)) return nothing_to_commit();
  Transaction transaction{bundle, action, token, [&](uint64_t offset, std::string_view bytes) {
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
                  [&](AggregateId id) { return has_aggregate(bundle, id) || is_retired(bundle, id); });
  }
  // A full disk must show now, while nothing is committed.
  scope->prepare();
  if (!publish_segment(*upload, transaction.id(), entry)) return std::nullopt;
  made_.push_back(transaction.id());
  try {
    scope->commit();
  } catch (const Error& error) {
    scope.reset();
    show_in_bundle(bundle, transaction.id(), error);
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
    return has_aggregate(transaction.bundle(), id) || is_retired(transaction.bundle(), id) ||
           claims_.is_claimed_by_another(id);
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

AggregateId Writer::last_known_aggregate() {
  const Store::Lease bundle = store_.borrow();
  // Ids that other writers have used and deleted look free in the storage. A commit catches up by itself.
  if (const std::unique_lock idle{commit_mutex_, std::try_to_lock}) store_.log().catch_up(*bundle);
  const Bundle::Reading scope{*bundle};
  return last_aggregate(*bundle);
}

AggregateId Writer::publish_aggregate(Upload& upload, const std::function<void(AggregateId)>& prepare) {
  Storage& storage = store_.storage();
  for (;;) {
    AggregateId id = last_known_aggregate();
    for (bool is_taken = false;;) {
      {
        const std::lock_guard lock{aggregate_mutex_};
        if (is_taken && storage.claims_reach_all()) orphans_.push_back(id);
        id = last_aggregate_ = std::max(id, last_aggregate_) + 1;
      }
      is_taken = storage.find(aggregate_name(id)).has_value();
      if (!is_taken) break;
    }
    prepare(id);
    // Before it is there, so that nobody ever takes it for a dead writer's.
    claims_.claim(id);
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
