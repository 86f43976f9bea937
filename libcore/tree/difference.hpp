#pragma once

#include "io/sorter.hpp"
#include "tree/version.hpp"

namespace sf {

/// The paths that may differ between two versions, each once and in order. The cost follows the change.
class ChangedPaths {
 public:
  ChangedPaths(Bundle& bundle, TxnId one, TxnId other, Sorter::Order order);

  /// Null at the end. Valid until the next call.
  const std::string* next();

 private:
  Sorter sorted_;
  std::string last_;
};

/// Visits, in byte order, each path whose state differs. An entry is absent where that version lacks the
/// path.
void scan_difference(
    const Version& before, const Version& after,
    const std::function<void(const std::optional<Entry>&, const std::optional<Entry>&)>& visit);

}  // namespace sf
