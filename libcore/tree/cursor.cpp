#include "tree/cursor.hpp"

#include <span>

namespace sf {
namespace {

constexpr size_t largest_page = 2048;
constexpr size_t page_bytes = MiB;

}  // namespace

EntryCursor EntryCursor::over_children(const Version& version, std::string_view directory, Detail detail) {
  EntryCursor cursor{version, PathRange::beneath(directory), detail};
  cursor.name_at_ = cursor.range_.first.size();
  return cursor;
}

void EntryCursor::fill() {
  if (version_) {
    version_->read([&, at = version_->txn()](Bundle& bundle) { read_page(bundle, at); });
  } else {
    read_page(*bundle_, end_of_time);
  }
  page_size_ = std::min(4 * page_size_, largest_page);
}

void EntryCursor::read_page(Bundle& bundle, TxnId at) {
  position_ = filled_ = 0;
  page_.resize(std::max(page_.size(), page_size_));
  page_start_ = range_.first;
  exhausted_ = true;
  size_t bytes = 0;
  const auto take = [&](Entry& entry) {
    bytes += entry.path.size() + entry.attributes.xattrs.size();
    // Swapping hands the old strings' memory back to the scan.
    if (detail_ == Detail::path) {
      page_[filled_++].path.swap(entry.path);
    } else {
      page_[filled_++] = entry;
    }
    exhausted_ = filled_ < page_size_ && bytes < page_bytes;
    return exhausted_;
  };
  if (direction_ == Direction::backward) {
    scan_entries_backwards(bundle, range_, at, detail_, take);
  } else if (name_at_) {
    scan_shallow(bundle, range_, *name_at_, at, detail_, take);
  } else {
    scan_entries(bundle, range_, at, detail_, take);
  }
  if (exhausted_) return;
  const std::string& last = page_[filled_ - 1].path;
  if (last < range_.first || (!range_.end.empty() && last >= range_.end))
    throw DamageError{bundle.name(), ": the bundle is damaged (its paths are out of order)"};
  if (direction_ == Direction::backward) {
    range_.end = last;
  } else {
    range_.first = just_after(last);
  }
}

void EntryCursor::skip_to(std::string_view path) {
  while (position_ < filled_ && page_[position_].path < path) ++position_;
  if (position_ == filled_ && path > range_.first) {
    range_.first = path;
    page_size_ = 16;
  }
}

const Entry* EntryCursor::seek(const std::string& path) {
  if (path < page_start_ || (!exhausted_ && path >= range_.first)) {
    page_size_ = std::clamp<size_t>(4 * std::min(seeks_in_page_, filled_ + 1), 2, largest_page);
    seeks_in_page_ = 0;
    range_.first = path;
    fill();
  }
  ++seeks_in_page_;
  const std::span page{page_.data(), filled_};
  position_ = std::ranges::lower_bound(page, path, {}, &Entry::path) - page.begin();
  return position_ < filled_ && page_[position_].path == path ? &page_[position_] : nullptr;
}

}  // namespace sf
