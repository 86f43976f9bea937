#include "commit/writer.hpp"

#include <unistd.h>

#include <chrono>
#include <thread>

#include "bundle/catalog.hpp"
#include "io/accounts.hpp"

namespace sf {

bool is_out_of_space(const Error& error) {
  if (const auto* io = dynamic_cast<const IoError*>(&error)) return io->is_out_of_space();
  const auto* database = dynamic_cast<const DatabaseError*>(&error);
  return database != nullptr && database->full;
}

Author Writer::own_author() {
  return {.user = user_name(::geteuid()), .host = host_name()};
}

class Writer::Locked {
 public:
  explicit Locked(Writer& writer) : writer_{writer}, in_process_{writer.commit_mutex_} {
    std::this_thread::sleep_until(writer_.next_lock_at_);
    lock_ = writer_.store_.lock();
    since_ = std::chrono::steady_clock::now();
  }
  Locked(const Locked&) = delete;
  // The kernel's lock is not fair. Once it has been held for long, whoever waits gets time to take it.
  ~Locked() {
    const auto now = std::chrono::steady_clock::now();
    writer_.held_since_pause_ += now - since_;
    if (writer_.held_since_pause_ < std::chrono::milliseconds{150}) return;
    writer_.held_since_pause_ = {};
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
  const LogEnd end = with_room([&] { return store_.catch_up_to_write(*bundle); });
  if (store_.is_remote() && end.holds.empty())
    trusts_bundle_until_ = std::chrono::steady_clock::now() + std::chrono::seconds{1};
  check_counters(*bundle);
  start_ = bundle->state().head;
  first_new_chunk_ = bundle->state().next.chunk;
  // Writing a missing transaction anew would fork the history. A bucket has just been listed.
  if (!store_.is_remote()) store_.log().check_no_gap(start_);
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
  return until_won([&](Contest& contest) {
    const Locked locked{*this};
    return with_room([&] { return attempt(*store_.borrow(), contest, action, build, token); });
  });
}

TxnId Writer::commit_in(NewBundle& successor, std::string_view action, const Build& build) {
  store_.log().catch_up(successor.bundle());
  successor.sync();
  const Locked locked{*this};
  TxnId txn;
  try {
    successor.replace([&] {
      txn = until_won(
          [&](Contest& contest) { return attempt(successor.bundle(), contest, action, build, {}); });
    });
  } catch (const IoError& error) {
    // The bundle may be one that cannot be renamed.
    if (!txn) throw;
    show_in_bundle(*store_.borrow(), txn, error);
  }
  return txn;
}

TxnId Writer::rehearse(std::string_view action, const Build& build) {
  Bundle::Writing scope{*rehearsal_};
  Transaction transaction{*rehearsal_, author_, action, {}};
  build(transaction);
  if (transaction.empty()) return {};
  transaction.finish();
  scope.commit();
  return made_.emplace_back(transaction.id());
}

TxnId Writer::until_won(const std::function<std::optional<TxnId>(Contest&)>& attempt) {
  using namespace std::chrono_literals;
  constexpr unsigned most_attempts = 300;
  constexpr unsigned attempts_before_asking = 25;
  const Patience& patience = store_.address().patience;
  Contest contest{{store_.storage(), patience}};
  std::chrono::duration<double> waited{};
  unsigned attempts = 0;
  // Even a writer that may not wait gets a few attempts.
  while (attempts < most_attempts && waited.count() <= std::max(patience.seconds, 1.0)) {
    const auto start = std::chrono::steady_clock::now();
    if (const auto txn = attempt(contest)) return *txn;
    ++attempts;
    const auto took = std::min<std::chrono::nanoseconds>(std::chrono::steady_clock::now() - start, 100ms);
    if (store_.is_remote() && (contest.wasted > 300ms || attempts >= attempts_before_asking))
      contest.holds.ask();
    if (contest.holds.has_asked()) continue;
    // Each attempt costs requests, so a crowd must spread out until about one writer tries at a time.
    const std::chrono::nanoseconds pause{random_number() %
                                         ((took.count() + 1) << std::min(attempts - 1, 7U))};
    std::this_thread::sleep_for(pause);
    waited += pause;
  }
  throw BusyError{store_.storage().location(), ": other writers committed first ", attempts,
                  " times in a row"};
}

std::optional<TxnId> Writer::attempt(Bundle& bundle, Contest& contest, std::string_view action,
                                     const Build& build, std::string_view token) {
  if (!has_just_caught_up()) contest.holds.give_way([&] { return store_.log().catch_up(bundle); });
  trusts_bundle_until_ = std::chrono::steady_clock::time_point{};
  const std::chrono::nanoseconds building_since = thread_cpu_time();
  std::unique_ptr<Upload> upload;
  std::optional<Bundle::Writing> scope{bundle};
  if (const TxnId head = bundle.state().head; head != start_ && !made(head)) last_rival_ = head;
  if (!token.empty() && has_token(bundle, token)) return nothing_to_commit();
  Transaction transaction{bundle, author_, TxnInfo::action_with(action, store_.address().message), token,
                          [&](uint64_t offset, std::string_view bytes) {
                            if (offset + bytes.size() > largest_object)
                              throw Error{store_.name(),
                                          ": the transaction passes the limit of 5 GB; do it in parts"};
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
  if (!publish_segment(*upload, transaction.id(), entry)) {
    contest.wasted += thread_cpu_time() - building_since;
    return std::nullopt;
  }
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
  if (const std::unique_lock idle{commit_mutex_, std::try_to_lock}; idle && !has_just_caught_up())
    store_.log().catch_up(*bundle);
  const Bundle::Reading scope{*bundle};
  return last_aggregate(*bundle);
}

AggregateId Writer::publish_aggregate(Upload& upload, const std::function<void(AggregateId)>& prepare) {
  Storage& storage = store_.storage();
  AggregateId id = last_known_aggregate();
  for (unsigned misses = 0;; ++misses) {
    {
      const std::lock_guard lock{aggregate_mutex_};
      if (misses > 0 && storage.claims_reach_all()) orphans_.push_back(id);
      // In a bucket each try is a request, so a crowd of writers leaves gaps.
      const uint64_t leap =
          storage.is_remote() && misses > 1 ? random_number() % (1U << std::min(2 * misses, 12U)) : 0;
      id = last_aggregate_ = std::max(id, last_aggregate_) + 1 + leap;
    }
    if ((misses > 0 || !has_just_caught_up()) && storage.find(aggregate_name(id))) continue;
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
