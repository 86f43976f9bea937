#include "grep/translation.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace sf {
namespace {

std::string literal(char letter) {
  const auto byte = static_cast<unsigned char>(letter);
  return byte < 128 && std::ispunct(byte) != 0 ? concat('\\', letter) : concat(letter);
}

class PosixTranslator {
 public:
  PosixTranslator(std::string_view pattern, const PatternOptions& options)
      : rest_{pattern}, options_{options}, is_extended_{options.syntax == PatternSyntax::extended} {}

  std::string run() {
    while (!rest_.empty()) {
      const bool is_escaped = take() == '\\';
      if (is_escaped && rest_.empty()) throw UsageError{"the pattern ends with a backslash"};
      const char letter = is_escaped ? take() : last_;
      if (std::string_view{"(){|+?"}.contains(letter)) {
        is_escaped != is_extended_ ? add_operator(letter) : add_atom(literal(letter));
      } else {
        is_escaped ? add_escape(letter) : add_plain(letter);
      }
    }
    if (!groups_.empty()) throw UsageError{"a ( in the pattern is not closed"};
    return out_;
  }

 private:
  static constexpr size_t none = std::string::npos;

  char take() {
    last_ = rest_.front();
    rest_.remove_prefix(1);
    return last_;
  }

  void add_atom(std::string_view text) {
    atom_ = out_.size();
    is_repeated_ = is_at_start_ = false;
    out_ += text;
  }

  void add_boundary(std::string_view text) {
    out_ += text;
    atom_ = none;
    is_at_start_ = true;
  }

  /// PCRE2 would take a second repeat for a kind of the first.
  void add_repeat(std::string_view text, char as_literal) {
    if (atom_ == none) return is_extended_ ? void() : add_atom(literal(as_literal));
    if (std::exchange(is_repeated_, true)) out_.insert(atom_, "(?:") += ')';
    out_ += text;
  }

  void add_interval() {
    const std::string_view closing = is_extended_ ? "}" : "\\}";
    const std::string_view bounds = rest_.substr(0, rest_.find_first_not_of("0123456789,"));
    const bool is_valid = rest_.substr(bounds.size()).starts_with(closing) && !bounds.empty() &&
                          std::ranges::count(bounds, ',') <= 1;
    if (is_extended_ ? !is_valid : atom_ == none) return add_atom(literal('{'));
    if (!is_valid) throw UsageError{"a \\{ in the pattern starts no interval"};
    add_repeat(concat(bounds.starts_with(',') ? "{0" : "{", bounds, '}'), '{');
    rest_.remove_prefix(bounds.size() + closing.size());
  }

  void add_operator(char letter) {
    if (letter == '{') return add_interval();
    if (letter == '+' || letter == '?') return add_repeat(concat(letter), letter);
    if (letter == '(') groups_.push_back(out_.size());
    if (letter != ')') return add_boundary(concat(letter));
    if (groups_.empty() && !is_extended_) throw UsageError{"a \\) in the pattern closes nothing"};
    if (groups_.empty()) return add_atom(literal(letter));
    add_atom(")");
    atom_ = groups_.back();
    groups_.pop_back();
  }

  void add_escape(char letter) {
    switch (letter) {
      case '<': return add_atom("(?:\\b(?=\\w))");
      case '>': return add_atom("(?:\\b(?<=\\w))");
      case 'b': return add_atom("(?:\\b)");
      case 'B': return add_atom("(?:\\B)");
      case '`': return add_atom("(?:^)");
      case '\'': return add_atom("(?:$)");
      case 'w': return add_atom("\\w");
      case 'W': return add_atom("[^\\w\\n]");
      case 's': return add_atom("[^\\S\\n]");
      case 'S': return add_atom("\\S");
      default:
        return add_atom(letter >= '1' && letter <= '9' ? concat("\\g{", letter, '}') : literal(letter));
    }
  }

  void add_plain(char letter) {
    const bool ends_branch = rest_.empty() || rest_.starts_with("\\)") || rest_.starts_with("\\|");
    if (letter == '*') return add_repeat("*", letter);
    if (letter == '[') return add_bracket();
    if (letter == '.') return add_atom(".");
    if (letter == '^' && !is_extended_ && std::exchange(is_at_start_, false)) return void(out_ += '^');
    if ((letter == '^' && is_extended_) || (letter == '$' && (is_extended_ || ends_branch)))
      return add_atom(concat("(?:", letter, ')'));
    // The later bytes of a character belong to the atom of its first.
    const bool continues = (static_cast<unsigned char>(letter) & 0xC0U) == 0x80 && atom_ != none &&
                           !is_repeated_ && static_cast<unsigned char>(out_.back()) >= 0x80;
    continues ? void(out_ += letter) : add_atom(literal(letter));
  }

  /// Where Unicode's classes are not those of the C library.
  std::string named_class(std::string_view name) const {
    if (name == "digit") return "0-9";
    if (name == "punct") return options_.is_utf8 ? "[:punct:]\\p{S}" : "[:punct:]";
    return concat("[:", options_.ignores_case && (name == "upper" || name == "lower") ? "alpha" : name, ":]");
  }

  void add_bracket() {
    const bool is_negated = rest_.starts_with('^');
    rest_.remove_prefix(is_negated ? 1 : 0);
    if (const size_t end = rest_.find(']');
        rest_.starts_with(':') && end != none && end > 2 && rest_[end - 1] == ':')
      throw UsageError{"a class is written as [[:space:]], and not as [:space:]"};
    std::string members;
    while (members.empty() || !rest_.starts_with(']')) {
      if (rest_.empty()) throw UsageError{"a [ in the pattern is not closed"};
      const char letter = take();
      const bool opens = letter == '[' && rest_.find_first_of(":.=") == 0;
      const size_t end = opens ? rest_.find(concat(rest_.front(), ']'), 1) : none;
      if (opens && (end == none || (rest_.front() != ':' && end != 2)))
        throw UsageError{"a class in the pattern is malformed"};
      if (opens) {
        members += rest_.front() == ':' ? named_class(rest_.substr(1, end - 1)) : literal(rest_[1]);
        rest_.remove_prefix(end + 2);
      } else {
        members += letter == '-' && !members.empty() && !rest_.starts_with(']') ? "-" : literal(letter);
      }
    }
    take();
    add_atom(is_negated ? concat("[^", members, "\\n]") : concat('[', members, ']'));
  }

  std::string_view rest_;
  const PatternOptions& options_;
  bool is_extended_;
  char last_ = 0;
  std::string out_;
  /// Where in `out_` each open group starts, and the last thing that can be repeated.
  std::vector<size_t> groups_;
  size_t atom_ = none;
  bool is_repeated_ = false;
  bool is_at_start_ = true;
};

}  // namespace

std::string translate_pattern(std::string_view pattern, const PatternOptions& options) {
  const PatternSyntax syntax = options.syntax;
  if (syntax == PatternSyntax::perl) return std::string{pattern};
  if (syntax != PatternSyntax::fixed) return PosixTranslator{pattern, options}.run();
  std::string out;
  for (const char letter : pattern) out += literal(letter);
  return out;
}

}  // namespace sf
