#pragma once

#include "io/metadata.hpp"
#include "mirror/reserved_paths.hpp"
#include "mirror/target.hpp"
#include "tree/version.hpp"

namespace sf {

/// Removes from a mirror what a version no longer has, and parks in the stage what goes elsewhere.
class Evictor {
 public:
  Evictor(MirrorTarget& target, const ReservedPaths& reserved, const Version& version, Observer& observer)
      : target_{target},
        ledger_{target.ledger()},
        reserved_{reserved},
        version_{version},
        observer_{observer} {}

  /// The paths come deepest first.
  void evict(std::vector<std::string>& paths);

 private:
  struct Departure {
    std::string path;
    Placed placed;
    SourceState seen;
    /// Empty if it is to be removed.
    std::string parked;
  };
  bool is_leaving(std::string_view path);
  void give_up(const std::string& path, bool is_left_over);
  void depart(const Departure& departure);

  MirrorTarget& target_;
  MirrorLedger& ledger_;
  const ReservedPaths& reserved_;
  Version version_;
  Observer& observer_;
  std::pair<std::string, bool> leaving_;
};

}  // namespace sf
