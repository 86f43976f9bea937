#pragma once

#include "base/glob.hpp"
#include "cli/console.hpp"
#include "store/snapshot.hpp"

namespace sf {

/// Which entries are listed. All conditions must hold.
struct EntryFilter {
  std::string types;  ///< letters; empty for all
  GlobSet globs;
  uint64_t smallest = 0;
  uint64_t largest = UINT64_MAX;
  std::optional<Timestamp> newer;
  std::optional<Timestamp> older;
  /// The last transaction that may have written the entry.
  TxnId last_arrival = end_of_time;
  /// If set, only files without bytes, and directories without entries in this version.
  const Snapshot* empty_in = nullptr;

  void add_types(std::string_view letters);
  /// "+1M" for more, "-1M" for less, "1M" for exactly that.
  void add_size(std::string_view condition);
  Detail detail() const;
  bool accepts(const Entry& entry) const;
};

/// The ways to show a part of the tree.
class Listing {
 public:
  Listing(const Snapshot& snapshot, const EntryFilter& filter, bool recursive, bool long_form,
          Console& console)
      : snapshot_{snapshot},
        filter_{filter},
        recursive_{recursive},
        long_form_{long_form},
        console_{console} {}

  void print(const Entry& entry);
  void list(const Entry& top);
  void sum_sizes(const Entry& top);
  void draw_tree(const Entry& top);
  void locate(const Entry& top);

 private:
  void visit(const Entry& top, Detail detail, const Snapshot::Visit& each) const;

  const Snapshot& snapshot_;
  const EntryFilter& filter_;
  bool recursive_;
  bool long_form_;
  Console& console_;
  std::string line_;
};

}  // namespace sf
