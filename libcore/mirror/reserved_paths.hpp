#pragma once

#include "store/store.hpp"

namespace sf {

/// The paths in a mirror's directory that belong to the store that it reads, or to its own state.
class ReservedPaths {
 public:
  /// Throws if the directory or the state is itself a part of the store.
  ReservedPaths(Store& store, const std::string& directory, const std::string& state);

  /// Both take a path from the mirror's directory on.
  bool contains(std::string_view path) const;
  bool lie_beneath(std::string_view directory) const;

 private:
  const Store& store_;
  std::string directory_;
  std::string state_;
  /// Every reserved path starts with one of these. Most mirrors have none.
  std::vector<std::string> stems_;
};

}  // namespace sf
