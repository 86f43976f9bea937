#pragma once

#include "cli/console.hpp"
#include "io/sorter.hpp"
#include "read/reader.hpp"
#include "tree/filter.hpp"

namespace sf {

struct ListingStyle {
  enum class Order : uint8_t { path, size, time };

  bool recursive = false;
  bool long_form = false;
  bool human = false;
  Order order = Order::path;
  /// Of the directories that sums are shown for.
  std::optional<uint64_t> depth;
};

/// The ways to show a part of the tree.
class Listing {
 public:
  Listing(const Reader& reader, const EntryFilter& filter, const ListingStyle& style, Console& console)
      : reader_{reader}, filter_{filter}, style_{style}, console_{console} {}

  void print(const Entry& entry);
  void list(const Entry& top);
  void sum_sizes(const Entry& top);
  void draw_tree(const Entry& top);
  void locate(const Entry& top);
  /// Prints what has waited to be sorted.
  void finish();

 private:
  /// Prints `line_`, at once or else with the highest keys first.
  void emit(uint64_t key, uint32_t finer_key = 0);
  void describe(const Entry& entry);
  std::string size_text(uint64_t bytes) const { return style_.human ? human_size(bytes) : concat(bytes); }
  void print_location(const Entry& file, uint64_t offset, const ChunkLocation& location);
  void visit(const Entry& top, Detail detail, const Version::Visit& each) const;

  const Reader& reader_;
  const EntryFilter& filter_;
  ListingStyle style_;
  Console& console_;
  std::string line_;
  Sorter sorted_;
};

}  // namespace sf
