#pragma once

#include "io/spill_buffer.hpp"
#include "store/store.hpp"
#include "tree/filter.hpp"

// Changes that write metadata only. Each is one transaction.
namespace sf {

struct RemoveRequest {
  SpillBuffer paths;
  bool recursive = false;
  /// Takes directories that are empty.
  bool empty_directories = false;
  /// Passes over paths that are absent, and allows the root.
  bool force = false;
  /// If set, only the entries that it accepts go, and no directory that keeps any.
  const EntryFilter* filter = nullptr;
  /// If set, nothing is changed, and this is told each path that would go.
  std::function<void(std::string_view)> dry_run;
};
void remove_paths(Store& store, const RemoveRequest& request, Observer& observer);

struct MoveRequest {
  std::vector<std::string> sources;
  /// A new name, or a directory to move into.
  std::string destination;
  bool replace = false;
};
void move_paths(Store& store, const MoveRequest& request, Observer& observer);

/// `version` is a tag or a transaction; empty for the newest.
void create_tag(Store& store, const std::string& name, const std::string& version, bool force);
void delete_tag(Store& store, const std::string& name);

struct RollbackRequest {
  std::string version;
  /// Each with all beneath it. None stands for everything.
  std::vector<std::string> paths;
  /// If set, nothing is changed, and this is told "add", "update" or "delete" for each name.
  std::function<void(std::string_view action, std::string_view path)> dry_run;
};
/// Makes the newest version equal to an earlier one.
void roll_back(Store& store, const RollbackRequest& request);

}  // namespace sf
