#pragma once

#include <optional>
#include <string>

#include "base/ids.hpp"

namespace sf {

/// Tells a stream's history up to some record from every other that has the same numbers; 0 if unknown.
using HistoryId = Id<struct HistoryKind>;

/// Ids have 52 bits, so that a record's number can be added to one.
inline HistoryId history_id_from(uint64_t hash) {
  return {hash >> 12 | 1};
}

/// The place in a stream after record `seq`.
struct StreamPosition {
  uint64_t seq = 0;
  HistoryId history;

  /// Reads "SEQ:ID"; nothing if the text has another form.
  static std::optional<StreamPosition> parse(std::string_view text);
  std::string str() const;
};

}  // namespace sf
