#pragma once

#include <optional>
#include <string>

#include "base/ids.hpp"

// Every name in a data location, apart from those that a back end keeps for itself.
namespace sf {

inline constexpr const char* store_info_name = "store.json";
inline constexpr const char* aggregates_folder = "aggregates";
inline constexpr const char* segments_folder = "log/segments";
inline constexpr const char* checkpoints_folder = "log/checkpoints";
/// A copy of the checkpoint folder's listing, for readers that cannot list.
inline constexpr const char* checkpoint_list_name = "log/checkpoints.txt";

/// Starts the names that are among the segments while a writer asks the others to hold back.
inline constexpr std::string_view hold_prefix = "hold-";

inline constexpr uint64_t fan_out = 1000;

/// "aggregates/A/B/ID.sfa"
std::string aggregate_name(AggregateId id);
std::string segment_name(TxnId txn);

/// A checkpoint holds each transaction from `first` to `last`; a snapshot, only the state after `last`.
struct CheckpointName {
  TxnId first;  ///< 0 for a snapshot
  TxnId last;

  bool is_snapshot() const { return !first; }
  bool covers(TxnId txn) const { return first <= txn && txn <= last; }
  std::string str() const;
  bool operator==(const CheckpointName&) const = default;
};

// Each takes a name as a listing of its folder gives it, and gives nothing for a stranger's file.
std::optional<AggregateId> parse_aggregate_name(std::string_view name);
std::optional<TxnId> parse_segment_name(std::string_view name);
std::optional<CheckpointName> parse_checkpoint_name(std::string_view name);

}  // namespace sf
