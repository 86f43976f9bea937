#include "mount/directory_listing.hpp"

namespace sf {

const Child* DirectoryListing::at(uint64_t position) {
  const uint64_t wanted = position / page_size;
  while (!pages_.contains(wanted)) {
    const uint64_t number = std::min<uint64_t>(wanted, starts_.size() - 1);
    if (!pages_.contains(number)) {
      std::erase_if(pages_, [&](const auto& page) { return page.first + 1 != number; });
      pages_[number] = tree_.children(directory_, starts_[number], page_size);
    }
    const std::vector<Child>& page = pages_[number];
    if (page.size() == page_size && number + 1 == starts_.size()) starts_.push_back(page.back().name);
    if (page.size() < page_size && number != wanted) return nullptr;
  }
  const std::vector<Child>& page = pages_[wanted];
  return position % page_size < page.size() ? &page[position % page_size] : nullptr;
}

void DirectoryListing::rewind() {
  starts_.resize(1);
  pages_.clear();
}

}  // namespace sf
