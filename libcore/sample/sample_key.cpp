#include "sample/sample_key.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <functional>

#include "base/entry_path.hpp"
#include "base/error.hpp"

namespace sf {

struct SampleKey::Pattern {
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
};

SampleKey::SampleKey(std::string rule) : rule_{std::move(rule)} {
  if (rule_ == "stem" || rule_ == "file") return;
  auto pattern = std::make_shared<Pattern>();
  int failure = 0;
  PCRE2_SIZE position = 0;
  pattern->code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(rule_.data()), rule_.size(),
                                    PCRE2_MATCH_INVALID_UTF | PCRE2_UCP, &failure, &position, nullptr));
  if (!pattern->code) {
    std::array<PCRE2_UCHAR, 200> cause{};
    pcre2_get_error_message(failure, cause.data(), cause.size());
    throw UsageError{"the sample key \"", rule_,
                     "\" is no pattern: ", reinterpret_cast<const char*>(cause.data())};
  }
  uint32_t groups = 0;
  pcre2_pattern_info(pattern->code.get(), PCRE2_INFO_CAPTURECOUNT, &groups);
  if (groups == 0)
    throw UsageError{"the sample key \"", rule_, "\" is not stem, file or a pattern with a group"};
  pcre2_jit_compile(pattern->code.get(), PCRE2_JIT_COMPLETE);
  pattern_ = std::move(pattern);
}

std::string_view SampleKey::of(std::string_view path) const {
  if (!pattern_)
    return rule_.front() == 'f' ? path : path.substr(0, path.find('.', path.size() - name_of(path).size()));
  thread_local const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match{
      pcre2_match_data_create(2, nullptr), pcre2_match_data_free};
  const int result = pcre2_match(pattern_->code.get(), reinterpret_cast<PCRE2_SPTR>(path.data()), path.size(),
                                 0, 0, match.get(), nullptr);
  if (result < PCRE2_ERROR_NOMATCH)
    throw Error{path, ": the sample key \"", rule_, "\" takes too long to match it"};
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
  // 1 says that the group took no part in the match.
  if (result == PCRE2_ERROR_NOMATCH || result == 1 || bounds[2] >= bounds[3]) return path;
  return path.substr(bounds[2], bounds[3] - bounds[2]);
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
