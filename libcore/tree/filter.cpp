#include "tree/filter.hpp"

namespace sf {
namespace {

bool is_empty(const Version& version, const Entry& entry) {
  return entry.is_directory() ? !version.has_children(entry.path) : entry.is_file() && entry.size == 0;
}

}  // namespace

void EntryFilter::add_types(std::string_view letters) {
  do {
    const std::string_view letter = take_until(letters, ',');
    if (letter.size() != 1 || type_of_letter(letter[0]) == 0)
      throw UsageError{"\"", letter, "\" is not one of f, d, l, p, s, c and b"};
    types += letter;
  } while (!letters.empty());
}

Detail EntryFilter::detail() const {
  if (newer || older || last_arrival != end_of_time) return Detail::all;
  return !empty_in && !uid && types.empty() && smallest == 0 && largest == UINT64_MAX ? Detail::path
                                                                                      : Detail::listing;
}

bool EntryFilter::accepts(const Entry& entry) const {
  return (types.empty() || types.contains(type_letter(entry.attributes.mode))) && entry.size >= smallest &&
         entry.size <= largest && (!newer || entry.mtime > *newer) && (!older || entry.mtime < *older) &&
         (globs.empty() || globs.matches(entry.path)) && entry.born <= last_arrival &&
         (!uid || entry.attributes.uid == *uid) && (excluded.empty() || !excluded.covers(entry.path)) &&
         (!empty_in || is_empty(*empty_in, entry));
}

}  // namespace sf
