#include "sample/sample_key.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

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

std::string_view SampleKey::field_of(std::string_view path, std::string_view key) {
  std::string_view rest = path.substr(key.data() + key.size() - path.data());
  const size_t last_dot = name_of(path).rfind('.');
  if (key.size() == path.size() && last_dot != std::string_view::npos)
    return name_of(path).substr(last_dot + 1);
  if (!rest.empty() && std::string_view{"._-/"}.find(rest.front()) != std::string_view::npos)
    rest.remove_prefix(1);
  return rest;
}

}  // namespace sf
