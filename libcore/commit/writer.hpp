#pragma once

#include "commit/transaction.hpp"
#include "content/aggregate_writer.hpp"
#include "store/store.hpp"

namespace sf {

/// The one way to change a store. It holds the lock for as long as it exists.
class Writer final : public AggregateSink {
 public:
  /// Whether this work frees space, and so may use the room that is set aside for that.
  enum class ReserveUse : uint8_t { keep, spend };
  explicit Writer(Store& store, ReserveUse reserve = ReserveUse::keep);
  Writer(const Writer&) = delete;
  /// Gives back the room of failed work, and puts the reserve back.
  ~Writer() override;

  using Build = std::function<void(Transaction&)>;
  /// Returns the new transaction, or 0 if `build` added nothing. If another writer commits first, `build`
  /// is called again on that writer's result, so it must check what it relies on and keep no trace of an
  /// attempt.
  TxnId commit(std::string_view action, const Build& build, std::string_view token = {});

  AggregateId publish_aggregate(Upload& upload, const std::function<void(AggregateId)>& prepare) override;
  /// Adds an aggregate that was published. Throws ConflictError if a sweep has retired it since.
  static void add_aggregate(Transaction& transaction, const AggregateInfo& aggregate);

  /// Deletes the aggregates that were published and never offered to a commit. In a bucket that is left to
  /// the sweep.
  void abandon_aggregates();

  Store& store() override { return store_; }
  /// The last transaction when the lock was taken.
  TxnId start() const { return start_; }
  /// The last transaction that another writer is known to have made since, or 0. The lock does not hold
  /// everywhere.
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
  /// Nothing if another writer won.
  std::optional<TxnId> attempt(std::string_view action, const Build& build, std::string_view token);
  bool publish_segment(Upload& upload, TxnId txn, const LogIndexEntry& entry);
  std::vector<AggregateId> retire_orphans(Transaction& transaction);
  void remove_retired(const std::vector<AggregateId>& ids);
  TxnId nothing_to_commit();
  void show_in_bundle(Bundle& bundle, TxnId txn, const Error& first_error);
  bool make_room(const Error& error);

  Store& store_;

  ReserveUse reserve_;
  std::unique_ptr<WriterLock> lock_;
  TxnId start_;
  TxnId last_rival_;
  std::vector<TxnId> made_;
  std::mutex aggregate_mutex_;
  AggregateId last_aggregate_;
  std::vector<AggregateId> uncommitted_;
  /// Found in the way of a new one, and left by a dead writer.
  std::vector<AggregateId> orphans_;
};

bool is_out_of_space(const Error& error);

}  // namespace sf
