#pragma once

#include "cli/command.hpp"
#include "tree/filter.hpp"

namespace sf {

/// The filters that sfls, sfcat, sfgrep and sfrm share.
class FilterOptions {
 public:
  /// For Command::seldom.
  static constexpr std::string_view seldom = "--exclude-from --older --arrived-before --user --empty";

  void add_to(Command& command);
  bool are_given() const { return !filter_.accepts_all() || arrived_before_ || empty_; }
  const EntryFilter& for_version(const Version& version);

 private:
  EntryFilter filter_;
  std::optional<Timestamp> arrived_before_;
  bool empty_ = false;
};

/// --exclude and --exclude-from
void add_exclude_options(Command& command, GlobSet& excluded);

}  // namespace sf
