#pragma once

#include "cli/console.hpp"
#include "read/reader.hpp"
#include "tree/filter.hpp"

namespace sf {

/// The ways to show a part of the tree.
class Listing {
 public:
  Listing(const Reader& reader, const EntryFilter& filter, bool recursive, bool long_form, Console& console)
      : reader_{reader}, filter_{filter}, recursive_{recursive}, long_form_{long_form}, console_{console} {}

  void print(const Entry& entry);
  void list(const Entry& top);
  void sum_sizes(const Entry& top);
  void draw_tree(const Entry& top);
  void locate(const Entry& top);

 private:
  void print_location(const Entry& file, uint64_t offset, const ChunkLocation& location);
  void visit(const Entry& top, Detail detail, const Version::Visit& each) const;

  const Reader& reader_;
  const EntryFilter& filter_;
  bool recursive_;
  bool long_form_;
  Console& console_;
  std::string line_;
};

}  // namespace sf
