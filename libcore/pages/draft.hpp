#pragma once

#include <functional>
#include <future>
#include <map>
#include <vector>

#include "base/buffer.hpp"
#include "io/disk.hpp"

namespace sf {

/// Changed pages that the database file does not have yet. They stay in memory up to a budget, and then move
/// to their own offsets in another file, which needs only the other pages to become a whole database.
class Draft {
 public:
  /// `spill_file` is asked for when it is first needed.
  Draft(Disk& disk, uint32_t page_size, uint64_t size, size_t budget, std::function<const File&()> spill_file)
      : disk_{disk},
        page_size_{page_size},
        size_{size},
        budget_{budget},
        spill_file_{std::move(spill_file)} {}

  /// Of the database with these changes.
  uint64_t size() const { return size_; }
  uint64_t changed_bytes() const { return pages_.size() * page_size_; }
  /// In ascending order, from 0.
  std::vector<uint64_t> changed_pages() const;

  /// Returns false if the page is unchanged.
  bool read(uint64_t page, char* into);
  void write(uint64_t page, std::string_view bytes);
  void truncate(uint64_t size);
  /// Waits for the pages that are on their way to the other file. If that fails, it keeps them in memory, and
  /// throws.
  void finish_spill();
  /// Visits the changed pages from `first` on, with neighbours joined.
  void visit_runs(uint64_t first, const std::function<void(uint64_t offset, std::string_view)>& visit);
  /// Makes the other file a whole database. `read_unchanged` fills a range that has no changed page.
  void complete(const std::function<void(uint64_t offset, char* into, size_t length)>& read_unchanged);

 private:
  static constexpr size_t spilled = SIZE_MAX;
  /// Writes in the background, while the next pages gather.
  void spill();
  void keep(uint64_t page, std::string_view bytes);

  Disk& disk_;
  uint32_t page_size_;
  uint64_t size_;
  size_t budget_;
  std::function<const File&()> spill_file_;
  /// Where each lies in `memory_`.
  std::map<uint64_t, size_t> pages_;
  /// The pages in `memory_`, in its order.
  std::vector<uint64_t> in_memory_;
  Buffer memory_;
  /// The same two for the pages that are being spilled.
  std::vector<uint64_t> leaving_pages_;
  Buffer leaving_;
  /// Last, since its destructor waits for the thread.
  std::future<void> spilling_;
};

}  // namespace sf
