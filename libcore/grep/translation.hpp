#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sf {

enum class PatternSyntax : uint8_t { basic, extended, fixed, perl };

struct PatternOptions {
  /// Each may have several, on lines of their own.
  std::vector<std::string> patterns;
  PatternSyntax syntax = PatternSyntax::basic;
  bool ignores_case = false;
  bool whole_words = false;
  bool whole_lines = false;
  /// Else each byte is a character.
  bool is_utf8 = false;
};

/// One pattern, as GNU grep reads it, in the syntax of PCRE2. Throws UsageError.
std::string translate_pattern(std::string_view pattern, const PatternOptions& options);

}  // namespace sf
