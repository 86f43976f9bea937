#pragma once

#include "tree/version.hpp"

namespace sf {

/// Reads a range of entries a page at a time, in either direction. No statement runs between pages, so its
/// user may wait, or change the entries that it has passed.
class EntryCursor {
 public:
  enum class Direction : uint8_t { forward, backward };

  EntryCursor(const Version& version, PathRange range, Detail detail)
      : version_{version}, range_{std::move(range)}, detail_{detail} {}
  /// Over the tree as the open transaction of `bundle` has it.
  EntryCursor(Bundle& bundle, PathRange range, Detail detail, Direction direction)
      : bundle_{&bundle}, range_{std::move(range)}, detail_{detail}, direction_{direction} {}
  /// Over a directory's own entries, without what lies beneath them.
  static EntryCursor over_children(const Version& version, std::string_view directory, Detail detail);

  /// Null at the end. Valid until the cursor has moved and is asked again.
  Entry* peek() {
    if (position_ == filled_ && !exhausted_) fill();
    return position_ < filled_ ? &page_[position_] : nullptr;
  }
  void advance() { ++position_; }
  /// Passes forward over every path before `path`.
  void skip_to(std::string_view path);
  /// Moves a forward cursor, whose entries have not been changed, to any path. Null if that has no entry.
  /// Pages grow while paths come in order, and shrink to one look-up when they do not.
  const Entry* seek(const std::string& path);

 private:
  void fill();
  void read_page(Bundle& bundle, TxnId at);

  std::optional<Version> version_;
  Bundle* bundle_ = nullptr;
  /// What lies beyond the page.
  PathRange range_;
  Detail detail_;
  Direction direction_ = Direction::forward;
  /// For a cursor over children, where their names start.
  std::optional<size_t> name_at_;
  std::vector<Entry> page_;
  std::string page_start_;
  size_t page_size_ = 16;
  size_t filled_ = 0;
  size_t position_ = 0;
  size_t seeks_in_page_ = 0;
  bool exhausted_ = false;
};

}  // namespace sf
