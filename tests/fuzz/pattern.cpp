#include "grep/pattern.hpp"

#include "base/text.hpp"
#include "input.hpp"

// The input is a byte of options, a pattern, a newline, and the lines to search.
void sf::fuzz::take(std::string_view input) {
  if (input.empty() || input.size() > 200) return;
  const auto bits = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  const LinePattern pattern{{.patterns = {std::string{take_until(input, '\n')}},
                             .syntax = static_cast<PatternSyntax>(bits % 3),
                             .ignores_case = (bits & 4U) != 0,
                             .whole_words = (bits & 8U) != 0,
                             .is_utf8 = (bits & 16U) != 0}};
  const std::optional<std::string_view> line = pattern.find_line(input);
  if (!line) return;
  require(!line->contains('\n'));
  for (const std::string_view match : pattern.matches_in(*line))
    require(match.begin() >= line->begin() && match.end() <= line->end());
}
