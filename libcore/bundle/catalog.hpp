#pragma once

#include <functional>

#include "bundle/bundle.hpp"

// Queries on everything but the tree.
namespace sf {

/// The container whose range of ids starts at or before `chunk`.
std::optional<SliceRow> find_slice(Bundle& bundle, ChunkId chunk);
/// The first container that starts after `chunk`.
std::optional<SliceRow> next_slice(Bundle& bundle, ChunkId chunk);
/// In offset order.
std::vector<SliceRow> slices_in(Bundle& bundle, AggregateId aggregate);
/// Counts no further than `limit`.
uint64_t count_slices(Bundle& bundle, uint64_t limit);
std::vector<ChunkId> containers_with_hook(Bundle& bundle, uint64_t key);

std::vector<AggregateInfo> all_aggregates(Bundle& bundle);
bool has_aggregate(Bundle& bundle, AggregateId id);
/// 0 if it is absent.
uint64_t aggregate_size(Bundle& bundle, AggregateId id);
bool is_retired(Bundle& bundle, AggregateId id);
/// The highest id that was ever committed or retired.
AggregateId last_aggregate(Bundle& bundle);

bool has_damage(Bundle& bundle);
bool has_quarantine(Bundle& bundle, AggregateId aggregate);
bool is_quarantined(Bundle& bundle, ChunkId chunk);
std::vector<ChunkId> quarantined_in(Bundle& bundle, ChunkId first, uint64_t count);

/// Throws DamageError if it is absent or its bytes do not give its id.
std::shared_ptr<const Dictionary> load_dictionary(Bundle& bundle, DictionaryId id);
bool has_dictionary(Bundle& bundle, DictionaryId id);
DictionaryId newest_dictionary(Bundle& bundle);

/// Any of these may have samples of what was purged last.
std::vector<DictionaryId> dictionaries_before_purge(Bundle& bundle);
/// Those that no slice names.
std::vector<DictionaryId> unused_dictionaries(Bundle& bundle);

/// Its state, if the store has it.
std::optional<std::string> find_feature(Bundle& bundle, std::string_view name);
struct LastPurge {
  /// 0 if there has been none.
  TxnId txn;
  /// Whether its bytes are gone from the aggregates and the log.
  bool is_erased = true;
};
void fields(auto& io, Is<LastPurge> auto& purge) {
  io(purge.txn, purge.is_erased);
}
LastPurge last_purge(Bundle& bundle);

std::optional<PastTxn> find_txn(Bundle& bundle, TxnId id);
/// Empty for a transaction that was made in format 1.
Author find_author(Bundle& bundle, TxnId txn);
/// All zeros for transaction 0.
Digest digest_of(Bundle& bundle, TxnId id);
/// The last transaction that is known to have been made by `time`. A transaction's own time is not believed
/// if it is in the future or before an earlier one's. Such a transaction is as old as the next that is
/// believed.
TxnId last_txn_until(Bundle& bundle, int64_t time);
/// Whether a version has ended in a transaction that no believed time dates yet.
bool needs_dating(Bundle& bundle);
/// The transaction that holds this record of the stream, or the last one.
TxnId txn_of_seq(Bundle& bundle, uint64_t seq);
/// The number of the first record of the stream after this transaction.
uint64_t seq_after(Bundle& bundle, TxnId txn);
bool has_token(Bundle& bundle, std::string_view token);

/// The root as it was packed, if it was. It has no id.
std::optional<Entry> find_root(Bundle& bundle, TxnId at);

std::vector<Tag> all_tags(Bundle& bundle);
/// In ascending order.
std::vector<TxnId> tagged_versions(Bundle& bundle);
TxnId find_tag(Bundle& bundle, std::string_view name);
/// Whether no row of this version has been forgotten.
bool is_version_whole(Bundle& bundle, TxnId txn);
/// The rows that Expire{cutoff} would forget.
struct Expirable {
  uint64_t count = 0;
  TxnId last_death;
};
Expirable find_expirable(Bundle& bundle, TxnId cutoff);
uint64_t count_versions(Bundle& bundle);
/// Whether any kept version may have an extended attribute of this name.
bool has_xattr(Bundle& bundle, std::string_view name);
/// Throws DamageError if an id that is in use would be given out again, and so join two files.
void check_counters(Bundle& bundle);

std::vector<Origin> all_origins(Bundle& bundle);
/// Those from which a kept version has a file.
std::vector<Origin> origins_in_use(Bundle& bundle);

/// The whole content of the bundle as the records of a snapshot, in an order that depends only on that
/// content.
void dump_records(Bundle& bundle, const std::function<void(const Record&)>& emit);

}  // namespace sf
