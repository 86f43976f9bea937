#include "sample/sample_key.hpp"

#include <algorithm>
#include <functional>

#include "base/entry_path.hpp"
#include "base/error.hpp"

namespace sf {

SampleKey::SampleKey(std::string rule) : rule_{std::move(rule)} {
  if (rule_ == "stem" || rule_ == "file") return;
  pattern_ = std::make_shared<Regex>(rule_, Regex::Options{.is_utf8 = true, .has_unicode_classes = true},
                                     concat("the sample key \"", rule_, "\" is no pattern"));
  if (pattern_->group_count() == 0)
    throw UsageError{"the sample key \"", rule_, "\" is not stem, file or a pattern with a group"};
}

std::string_view SampleKey::of(std::string_view path) const {
  if (!pattern_)
    return rule_.front() == 'f' ? path : path.substr(0, path.find('.', path.size() - name_of(path).size()));
  const Regex::Match match = pattern_->find(path);
  if (match.outcome == Regex::Match::Outcome::too_hard)
    throw Error{path, ": the sample key \"", rule_, "\" takes too long to match it"};
  return match.first_group.empty() ? path : match.first_group;
}

namespace {

/// What follows the key, which is a part of `path`, or else the extension.
std::string_view field_after_key(std::string_view path, std::string_view key) {
  const size_t last_dot = name_of(path).rfind('.');
  if (key.size() == path.size() && last_dot != std::string_view::npos)
    return name_of(path).substr(last_dot + 1);
  std::string_view rest = path.substr(key.data() + key.size() - path.data());
  if (rest.find_first_of("._-/") == 0) rest.remove_prefix(1);
  return rest;
}

/// Calls `rename` for each field that is not the only one of its name.
void mend_clashes(std::vector<std::string>& fields, const std::function<std::string(size_t)>& rename) {
  std::vector<std::string> sorted = fields;
  sorted.emplace_back("__key__");
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) == sorted.end()) return;
  for (size_t at = 0; at < fields.size(); ++at) {
    if (std::ranges::equal_range(sorted, fields[at]).size() > 1) fields[at] = rename(at);
  }
}

}  // namespace

std::vector<std::string> SampleKey::fields_of(const std::vector<std::string>& paths) const {
  std::vector<std::string> fields;
  fields.reserve(paths.size());
  for (const std::string& path : paths) fields.emplace_back(field_after_key(path, of(path)));
  mend_clashes(fields, [&](size_t at) { return concat(name_of(parent_of(paths[at])), '.', fields[at]); });
  mend_clashes(fields, [&](size_t at) { return concat('/', paths[at]); });
  return fields;
}

}  // namespace sf
