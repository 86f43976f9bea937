#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace sf {

/// A pattern of PCRE2. Safe to use from several threads.
class Regex {
 public:
  struct Options {
    /// The text may still be invalid.
    bool is_utf8 = false;
    bool has_unicode_classes = false;
    bool ignores_case = false;
    bool is_multiline = false;
  };
  /// Throws UsageError, whose text is `refusal` and the cause.
  Regex(const std::string& source, Options options, std::string_view refusal);
  ~Regex();

  struct Match {
    enum class Outcome : uint8_t { found, none, too_hard };

    Outcome outcome = Outcome::none;
    std::string_view whole;
    /// Empty if that group took no part.
    std::string_view first_group;
    int error = 0;

    explicit operator bool() const { return outcome == Outcome::found; }
    std::string why_too_hard() const;
  };
  Match find(std::string_view text, size_t from = 0) const;
  /// Without backtracking. It needs valid text, and knows no groups and no back-references.
  Match find_longest(std::string_view text, size_t from) const;
  uint32_t group_count() const;

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace sf
