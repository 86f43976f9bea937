#pragma once

#include <compare>
#include <cstdint>

namespace sf {

/// A counter value that cannot be mixed up with another kind. Ids count from 1; 0 means "none".
template <class Kind>
struct Id {
  uint64_t value = 0;

  explicit operator bool() const { return value != 0; }
  friend auto operator<=>(Id, Id) = default;
  Id operator+(uint64_t distance) const { return {value + distance}; }
  Id operator-(uint64_t distance) const { return {value - distance}; }
  uint64_t operator-(Id other) const { return value - other.value; }
  /// Hands out this id and moves on to the next.
  Id take() { return {value++}; }
};

using AggregateId = Id<struct AggregateKind>;
using ChunkId = Id<struct ChunkKind>;
using DictionaryId = Id<struct DictionaryKind>;
using ExtentListId = Id<struct ExtentListKind>;
using NodeId = Id<struct NodeKind>;
using OriginId = Id<struct OriginKind>;
using TxnId = Id<struct TxnKind>;

inline constexpr NodeId root_node{1};
/// Later than every transaction, and still a positive SQLite integer.
inline constexpr TxnId end_of_time{INT64_MAX};

inline constexpr uint64_t KiB = 1024;
inline constexpr uint64_t MiB = 1024 * KiB;
inline constexpr uint64_t GiB = 1024 * MiB;

}  // namespace sf
