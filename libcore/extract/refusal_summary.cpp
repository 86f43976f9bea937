#include "extract/refusal_summary.hpp"

#include <algorithm>
#include <array>

#include "base/entry_path.hpp"

namespace sf {

void RefusalSummary::skipped(std::string_view path, std::string_view cause) {
  const bool is_refusal = std::ranges::any_of(std::array{EACCES, EROFS, EPERM},
                                              [&](int code) { return cause.ends_with(errno_text(code)); });
  // What lies beneath a directory that could not be made is not found.
  const bool may_follow = is_refusal || cause.ends_with(errno_text(ENOENT));
  for (std::string_view above = path; may_follow && !above.empty();) {
    above = parent_of(above);
    if (const auto earlier = refusals_.find(above); earlier != refusals_.end())
      return void(++earlier->second.more);
  }
  if (!is_refusal) return observer_.skipped(path, cause);
  refusals_.emplace(parent_of(path), Refusal{std::string{path}, std::string{cause}});
}

void RefusalSummary::finish() {
  for (auto first = refusals_.begin(); first != refusals_.end(); first = refusals_.erase(first)) {
    auto& [directory, refusal] = *first;
    const PathRange beneath = PathRange::beneath(directory);
    for (auto below = refusals_.upper_bound(beneath.first);
         below != refusals_.end() && is_beneath(below->first, directory); below = refusals_.erase(below))
      refusal.more += 1 + below->second.more;
    observer_.skipped(refusal.path,
                      refusal.more == 0
                          ? refusal.cause
                          : concat(refusal.cause, "; ", counted(refusal.more, "more write"), " beneath ",
                                   directory.empty() ? "." : directory, " failed too"));
  }
}

}  // namespace sf
