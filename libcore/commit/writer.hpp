#pragma once

#include <chrono>

#include "commit/holds.hpp"
#include "commit/transaction.hpp"
#include "content/aggregate_writer.hpp"
#include "store/bundle_file.hpp"
#include "store/store.hpp"

namespace sf {

/// Work that two writers had better not do at once. The second waits until the first has ended.
struct Turn {
  std::string work;
  /// Says, after the store's name, who is in the way.
  std::string obstacle;

  /// Compaction, deduplication and repair, which would undo each other's work.
  static Turn maintenance() { return {"maintenance", "another writer holds the store for maintenance"}; }
};

/// The one way to change a store. It holds the writers' lock only within a commit, so others may commit at
/// any time between.
class Writer final : public AggregateSink {
 public:
  /// Whether this work frees space, and so may use the room that is set aside for that.
  enum class ReserveUse : uint8_t { keep, spend };
  explicit Writer(Store& store, ReserveUse reserve = ReserveUse::keep, const std::optional<Turn>& turn = {});
  /// For a dry run: its commits change a private view of the bundle, and nothing else.
  struct Rehearsal {};
  Writer(Store& store, Rehearsal);
  Writer(const Writer&) = delete;
  /// Gives back the room of failed work, and puts the reserve back.
  ~Writer() override;

  using Build = std::function<void(Transaction&)>;
  /// Returns the new transaction, or 0 if `build` added nothing. If another writer commits first, `build`
  /// is called again on that writer's result, so it must check what it relies on and keep no trace of an
  /// attempt.
  TxnId commit(std::string_view action, const Build& build, std::string_view token = {});

  /// The same, but the transaction goes to `successor`, which then takes the bundle's place.
  TxnId commit_in(NewBundle& successor, std::string_view action, const Build& build);

  AggregateId publish_aggregate(Upload& upload, const std::function<void(AggregateId)>& prepare) override;
  /// Adds an aggregate that was published. Throws ConflictError if a sweep has retired it since.
  static void add_aggregate(Transaction& transaction, const AggregateInfo& aggregate);

  /// Deletes the aggregates that were published and never offered to a commit. In a bucket that is left to
  /// the sweep.
  void abandon_aggregates();

  Store& store() override { return store_; }
  bool is_rehearsal() const { return rehearsal_ != nullptr; }
  Claims& claims() { return claims_; }
  /// The last transaction when this writer began.
  TxnId start() const { return start_; }
  /// The first chunk id that was free then.
  ChunkId first_new_chunk() const { return first_new_chunk_; }
  /// The last transaction that another writer is known to have made since, or 0.
  TxnId last_rival() const { return last_rival_; }
  bool made(TxnId txn) const { return std::ranges::binary_search(made_, txn); }

  /// Runs `step`, and again with the reserve given up if the disk is full.
  template <class Step>
  auto with_room(Step step) {
    try {
      return step();
    } catch (const Error& error) {
      if (!make_room(error)) throw;
    }
    return step();
  }

 private:
  /// Holds the writers' lock.
  class Locked;

  /// What the attempts at one commit have in common.
  struct Contest {
    Holds holds;
    /// Processor time for building transactions that have lost.
    std::chrono::nanoseconds wasted{};
  };

  static Author own_author();
  /// Repeats `attempt` until no other writer comes first.
  TxnId until_won(const std::function<std::optional<TxnId>(Contest&)>& attempt);
  /// Nothing if another writer won.
  std::optional<TxnId> attempt(Bundle& bundle, Contest& contest, std::string_view action, const Build& build,
                               std::string_view token);
  bool has_just_caught_up() const { return std::chrono::steady_clock::now() < trusts_bundle_until_.load(); }
  TxnId rehearse(std::string_view action, const Build& build);
  AggregateId last_known_aggregate();
  void keep_reserve();
  bool publish_segment(Upload& upload, TxnId txn, const LogIndexEntry& entry);
  std::vector<AggregateId> retire_orphans(Transaction& transaction);
  void remove_retired(const std::vector<AggregateId>& ids);
  TxnId nothing_to_commit();
  void show_in_bundle(Bundle& bundle, TxnId txn, const Error& first_error);
  bool make_room(const Error& error);

  Store& store_;
  /// Found beforehand, since a name service may be slow and must not be asked under the lock.
  Author author_ = own_author();
  ReserveUse reserve_;
  Claims claims_;
  std::unique_ptr<Bundle> rehearsal_;
  /// Held during a commit, so that this writer's other threads do not wait for the bundle as for a stranger.
  std::mutex commit_mutex_;
  std::chrono::steady_clock::time_point next_lock_at_;
  std::chrono::nanoseconds held_since_pause_{};
  /// In a bucket, a writer that is quick does not look at the log again: its commit fails if that was wrong.
  std::atomic<std::chrono::steady_clock::time_point> trusts_bundle_until_;
  TxnId start_;
  ChunkId first_new_chunk_;
  TxnId last_rival_;
  std::vector<TxnId> made_;
  std::mutex aggregate_mutex_;
  AggregateId last_aggregate_;
  std::vector<AggregateId> uncommitted_;
  /// Found in the way of a new one, and perhaps left by a dead writer.
  std::vector<AggregateId> orphans_;
};

bool is_out_of_space(const Error& error);

}  // namespace sf
