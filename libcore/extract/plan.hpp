#pragma once

#include "base/entry.hpp"
#include "base/observer.hpp"
#include "bundle/scratch_map.hpp"
#include "io/directory.hpp"

namespace sf {

struct ExtractRules {
  enum class Replaces : uint8_t { all, older, nothing };

  size_t stripped_names = 0;
  /// Of what is on disk. `older` goes by mtime.
  Replaces replaces = Replaces::all;
};

/// Decides where each entry goes, and whether it does. An extraction and its dry run share this.
class ExtractPlan {
 public:
  ExtractPlan(std::string directory, const ExtractRules& rules, Observer& observer)
      : directory_{std::move(directory)}, rules_{rules}, observer_{observer} {}

  const std::string& directory() const { return directory_; }
  bool strips() const { return rules_.stripped_names > 0; }
  /// Beneath the directory. Empty if nothing is left of the path.
  std::string_view destination_of(std::string_view path) const;
  /// Whether stripping has given an earlier entry the same destination, which must then be written first.
  bool collides(const Entry& entry);
  /// Whether this node is the last that has been given the destination of `path`.
  bool still_has(std::string_view path, NodeId id);
  /// Whether what is on disk stays in its place, or in the place of a directory above it.
  bool keeps_existing(const Entry& entry);
  /// Tells `print` "add" or "replace", unless the entry would not be written.
  void preview(const Entry& entry, const std::function<void(std::string_view, std::string_view)>& print);
  /// Says what was left out.
  void finish();

 private:
  /// Nothing if the path is free. With `is_blocked`, something other than a directory is above it.
  std::optional<struct stat> look_at(std::string_view destination, bool& is_blocked);

  std::string directory_;
  ExtractRules rules_;
  Observer& observer_;
  File root_;
  ConfinedTree tree_{root_};
  ScratchMap owners_;
  /// In a dry run, the last directory that would not be made, and the last that would replace a file.
  std::string gives_way_;
  std::string makes_way_;
  uint64_t kept_ = 0;
  bool has_stripped_file_ = false;
};

}  // namespace sf
