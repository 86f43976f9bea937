#include "grep/pattern.hpp"

#include "base/error.hpp"
#include "base/quoting.hpp"

namespace sf {
namespace {

using Outcome = Regex::Match::Outcome;

std::string_view line_around(std::string_view lines, size_t position) {
  const size_t start = position == 0 ? 0 : lines.rfind('\n', position - 1) + 1;
  return lines.substr(start, lines.find('\n', position) - start);
}

}  // namespace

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
  regex_ = std::make_unique<Regex>(source,
                                   Regex::Options{.is_utf8 = is_utf8_,
                                                  .has_unicode_classes = is_utf8_ && !is_perl_,
                                                  .ignores_case = options.ignores_case,
                                                  .is_multiline = true},
                                   "the pattern is not valid");
}

std::optional<std::string_view> LinePattern::match(std::string_view line, size_t from,
                                                   bool wants_longest) const {
  const Regex::Match first = regex_->find(line, from);
  if (first.outcome == Outcome::none) return std::nullopt;
  if (first && !wants_longest) return first.whole;
  const Regex::Match longest = regex_->find_longest(line, first ? first.whole.data() - line.data() : from);
  if (longest || first) return (longest ? longest : first).whole;
  if (longest.outcome == Outcome::none) return std::nullopt;
  throw PathError{"the pattern is too hard to match here: ", first.why_too_hard()};
}

std::optional<std::string_view> LinePattern::find_line(std::string_view lines) const {
  // One search over all lines is quickest. A Perl pattern may look beyond its line, and so may not have that.
  bool goes_by_line = is_perl_;
  for (size_t from = 0; from < lines.size();) {
    std::string_view candidate = lines.substr(from, 0);
    if (!goes_by_line) {
      const Regex::Match found = regex_->find(lines, from);
      if (found.outcome == Outcome::none) break;
      goes_by_line = !found;
      if (found) candidate = found.whole;
    }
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
