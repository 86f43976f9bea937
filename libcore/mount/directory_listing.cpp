#include "mount/directory_listing.hpp"

namespace sf {
namespace {

constexpr unsigned name_bits = 22;

}  // namespace

// The name's hash tells hard links apart.
uint64_t DirectoryListing::offset_after(std::string_view name, NodeId id) {
  return id.value << name_bits | hash64(name) >> (64 - name_bits);
}

std::string DirectoryListing::name_before(uint64_t offset) {
  const NodeId id{offset >> name_bits};
  for (std::string& name : tree_.names_ever_of(id)) {
    if (offset_after(name, id) == offset) return std::move(name);
  }
  for (SpillBuffer::RecordReader passed = passed_.records(); const auto record = passed.next();) {
    if (load<uint64_t>(*record) == offset) return std::string{record->substr(sizeof offset)};
  }
  throw Refusal{EINVAL};
}

void DirectoryListing::load_page(std::string after, uint64_t offset) {
  constexpr size_t page_size = 1024;
  for (const Child& child : page_) {
    if (child.is_pending)
      passed_.add_record(concat(bytes_of(offset_after(child.name, child.id)), child.name));
  }
  page_ = tree_.children(directory_, after, page_size);
  page_after_ = std::move(after);
  page_offset_ = offset;
}

DirectoryListing::Rest DirectoryListing::from(uint64_t offset) {
  const auto known = std::ranges::find_if(page_, [&](const Child& child) {
    return child.id.value == offset >> name_bits && offset_after(child.name, child.id) == offset;
  });
  if (known != page_.end() && std::next(known) != page_.end())
    return {known->name, {std::next(known), page_.end()}};
  if (offset <= first_offset) {
    load_page("", first_offset);
  } else if (offset != page_offset_) {
    load_page(known != page_.end() ? known->name : name_before(offset), offset);
  }
  return {page_after_, page_};
}

}  // namespace sf
