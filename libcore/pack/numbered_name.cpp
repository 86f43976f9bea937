#include "pack/numbered_name.hpp"

#include <climits>

namespace sf {

std::string find_numbered_name(Bundle& bundle, const std::string& path,
                               const std::function<bool(const Entry&)>& is_same) {
  // The longer name must still fit a directory on disk.
  constexpr size_t longest_stem = NAME_MAX - 11;
  const std::string stem = join_path(parent_of(path), name_of(path).substr(0, longest_stem)) + '.';
  uint64_t highest = 0;
  std::string same;
  // ':' is the byte after '9'.
  scan_entries(bundle, {stem + '1', stem + ':'}, end_of_time, Detail::all, [&](const Entry& entry) {
    if (uint32_t number = 0; parse_number(std::string_view{entry.path}.substr(stem.size()), number)) {
      highest = std::max<uint64_t>(highest, number);
      if (is_same && is_same(entry)) same = entry.path;
    }
    return same.empty();
  });
  if (!same.empty()) return same;
  std::string next = concat(stem, highest + 1);
  if (find_entry(bundle, next, end_of_time)) throw PathError{"has no number left to be kept under"};
  return next;
}

}  // namespace sf
