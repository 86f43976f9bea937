#include "grep/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "base/error.hpp"
#include "base/ids.hpp"
#include "base/quoting.hpp"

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

Code compile(const std::string& source, uint32_t flags) {
  int failure = 0;
  PCRE2_SIZE position = 0;
  Code code{pcre2_compile(units_of(source), source.size(), flags, &failure, &position, nullptr),
            pcre2_code_free};
  if (!code) throw UsageError{"the pattern is not valid: ", pcre_error_text(failure)};
  return code;
}

/// What a thread matches with.
struct Matcher {
  Matcher() { pcre2_jit_stack_assign(context.get(), nullptr, stack.get()); }

  int run(const Code& code, std::string_view text, size_t from) const {
    return pcre2_match(code.get(), units_of(text), text.size(), from, 0, data.get(), context.get());
  }
  /// Without backtracking. It finds the longest match, and knows no back-references.
  int run_all_ways(const Code& code, std::string_view text, size_t from) {
    workspace.resize(256 * KiB);
    return pcre2_dfa_match(code.get(), units_of(text), text.size(), from, 0, data.get(), context.get(),
                           workspace.data(), workspace.size());
  }
  std::string_view matched(std::string_view text) const {
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(data.get());
    return text.substr(bounds[0], bounds[1] - bounds[0]);
  }

  Owned<pcre2_match_data> data{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(32 * KiB, 64 * MiB, nullptr), pcre2_jit_stack_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  std::vector<int> workspace;
};

Matcher& own_matcher() {
  thread_local Matcher matcher;
  return matcher;
}

std::string_view line_around(std::string_view lines, size_t position) {
  const size_t start = position == 0 ? 0 : lines.rfind('\n', position - 1) + 1;
  return lines.substr(start, lines.find('\n', position) - start);
}

}  // namespace

struct LinePattern::Compiled {
  Code quick;
  /// For run_all_ways(), which must have valid text, and no repeat that the compiler has made possessive.
  Code plain;
};

LinePattern::LinePattern(const PatternOptions& options)
    : is_perl_{options.syntax == PatternSyntax::perl}, is_utf8_{options.is_utf8} {
  std::string source;
  for (const std::string& given : options.patterns) {
    const std::string lines = given + '\n';
    for (std::string_view rest = lines; !rest.empty();)
      source +=
          concat(source.empty() ? "" : "|", "(?:", translate_pattern(take_until(rest, '\n'), options), ')');
  }
  // Each pattern numbers its own groups.
  source = concat("(?|", source, ')');
  if (options.whole_lines || options.whole_words)
    source = options.whole_lines ? concat('^', source, '$') : concat("(?<!\\w)", source, "(?!\\w)");
  source.insert(0, "(*LF)");
  // A pattern that is not text can only be meant as bytes.
  is_utf8_ = is_utf8_ && is_utf8(source);
  const uint32_t flags = PCRE2_MULTILINE | (options.ignores_case ? PCRE2_CASELESS : 0) |
                         (is_utf8_ ? PCRE2_UTF : 0) | (is_utf8_ && !is_perl_ ? PCRE2_UCP : 0);
  compiled_ =
      std::make_unique<Compiled>(Compiled{compile(source, flags | (is_utf8_ ? PCRE2_MATCH_INVALID_UTF : 0)),
                                          compile(source, flags | PCRE2_NO_AUTO_POSSESS)});
  pcre2_jit_compile(compiled_->quick.get(), PCRE2_JIT_COMPLETE);
}

LinePattern::~LinePattern() = default;

std::optional<std::string_view> LinePattern::match(std::string_view line, size_t from,
                                                   bool wants_longest) const {
  Matcher& matcher = own_matcher();
  const int result = matcher.run(compiled_->quick, line, from);
  if (result == PCRE2_ERROR_NOMATCH) return std::nullopt;
  const std::optional<std::string_view> first =
      result >= 0 ? std::optional{matcher.matched(line)} : std::nullopt;
  if (first && !wants_longest) return first;
  const int again = matcher.run_all_ways(compiled_->plain, line, first ? first->data() - line.data() : from);
  if (again >= 0) return matcher.matched(line);
  if (first || again == PCRE2_ERROR_NOMATCH) return first;
  throw PathError{"the pattern is too hard to match here: ", pcre_error_text(result)};
}

std::optional<std::string_view> LinePattern::find_line(std::string_view lines) const {
  // One search over all lines is quickest. A Perl pattern may look beyond its line, and so may not have that.
  bool goes_by_line = is_perl_;
  for (size_t from = 0; from < lines.size();) {
    std::string_view candidate = lines.substr(from, 0);
    const int result = goes_by_line ? 0 : own_matcher().run(compiled_->quick, lines, from);
    if (result == PCRE2_ERROR_NOMATCH) break;
    goes_by_line = goes_by_line || result < 0;
    if (!goes_by_line) candidate = own_matcher().matched(lines);
    const auto position = static_cast<size_t>(candidate.data() - lines.data());
    if (position == lines.size() && lines.ends_with('\n')) break;
    const std::string_view line = line_around(lines, position);
    if ((!goes_by_line && candidate.end() <= line.end()) || match(line, 0, false)) return line;
    from = line.end() - lines.begin() + 1;
  }
  return std::nullopt;
}

std::vector<std::string_view> LinePattern::matches_in(std::string_view line) const {
  std::vector<std::string_view> found;
  for (size_t from = 0; from < line.size();) {
    const std::optional<std::string_view> next = match(line, from, !is_perl_);
    if (!next) break;
    if (!next->empty()) found.push_back(*next);
    from = std::max<size_t>(next->end() - line.begin() + (next->empty() ? 1 : 0), from + 1);
    while (is_utf8_ && next->empty() && from < line.size() &&
           (static_cast<unsigned char>(line[from]) & 0xC0U) == 0x80)
      ++from;
  }
  return found;
}

}  // namespace sf
