#pragma once

#include <cstdint>
#include <string>

namespace sf {

enum class PatternSyntax : uint8_t { basic, extended, fixed, perl };

/// One pattern, as GNU grep reads it, in the syntax of PCRE2. Throws UsageError.
std::string translate_pattern(std::string_view pattern, PatternSyntax syntax, bool ignores_case);

}  // namespace sf
