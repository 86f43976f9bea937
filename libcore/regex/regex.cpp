#include "regex/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <vector>

#include "base/error.hpp"
#include "base/ids.hpp"
#include "base/limits.hpp"

namespace sf {
namespace {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;
using Code = Owned<pcre2_code>;

std::string pcre_error_text(int code) {
  std::array<PCRE2_UCHAR, 200> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

PCRE2_SPTR units_of(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

/// What a thread matches with.
struct Matcher {
  Matcher() { pcre2_jit_stack_assign(context.get(), nullptr, stack.get()); }

  Regex::Match match_of(int result, std::string_view text, bool has_group) const {
    using Outcome = Regex::Match::Outcome;
    if (result == PCRE2_ERROR_NOMATCH) return {};
    if (result < 0) return {.outcome = Outcome::too_hard, .error = result};
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
    return {Outcome::found, text.substr(bounds[0], bounds[1] - bounds[0]),
            has_group && bounds[2] < bounds[3] ? text.substr(bounds[2], bounds[3] - bounds[2]) : ""};
  }

  Owned<pcre2_match_data> data{pcre2_match_data_create(2, nullptr), pcre2_match_data_free};
  Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(32 * KiB, affordable_room(64 * MiB), nullptr),
                               pcre2_jit_stack_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  std::vector<int> workspace;
};

Matcher& own_matcher() {
  thread_local Matcher matcher;
  return matcher;
}

}  // namespace

struct Regex::Compiled {
  Code quick;
  /// For find_longest(), which must have no repeat that the compiler has made possessive.
  Code plain;
};

Regex::Regex(const std::string& source, Options options, std::string_view refusal) {
  const uint32_t flags = (options.is_multiline ? PCRE2_MULTILINE : 0) |
                         (options.ignores_case ? PCRE2_CASELESS : 0) | (options.is_utf8 ? PCRE2_UTF : 0) |
                         (options.has_unicode_classes ? PCRE2_UCP : 0);
  const auto compile = [&](uint32_t more_flags) {
    int failure = 0;
    PCRE2_SIZE position = 0;
    Code code{
        pcre2_compile(units_of(source), source.size(), flags | more_flags, &failure, &position, nullptr),
        pcre2_code_free};
    if (!code) throw UsageError{refusal, ": ", pcre_error_text(failure)};
    return code;
  };
  compiled_ = std::make_unique<Compiled>(
      Compiled{compile(options.is_utf8 ? PCRE2_MATCH_INVALID_UTF : 0), compile(PCRE2_NO_AUTO_POSSESS)});
  pcre2_jit_compile(compiled_->quick.get(), PCRE2_JIT_COMPLETE);
}

Regex::~Regex() = default;

std::string Regex::Match::why_too_hard() const {
  return pcre_error_text(error);
}

Regex::Match Regex::find(std::string_view text, size_t from) const {
  const Matcher& matcher = own_matcher();
  const int result = pcre2_match(compiled_->quick.get(), units_of(text), text.size(), from, 0,
                                 matcher.data.get(), matcher.context.get());
  // 1 says that no group took part in the match.
  return matcher.match_of(result, text, result != 1);
}

Regex::Match Regex::find_longest(std::string_view text, size_t from) const {
  Matcher& matcher = own_matcher();
  matcher.workspace.resize(256 * KiB);
  const int result =
      pcre2_dfa_match(compiled_->plain.get(), units_of(text), text.size(), from, 0, matcher.data.get(),
                      matcher.context.get(), matcher.workspace.data(), matcher.workspace.size());
  return matcher.match_of(result, text, false);
}

uint32_t Regex::group_count() const {
  uint32_t groups = 0;
  pcre2_pattern_info(compiled_->quick.get(), PCRE2_INFO_CAPTURECOUNT, &groups);
  return groups;
}

}  // namespace sf
