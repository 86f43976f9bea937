#include <getopt.h>

#include <deque>

#include "cli/command.hpp"

namespace sf {
namespace {

/// Goes through a command line with getopt_long.
class OptionScanner {
 public:
  struct Found {
    std::string_view word;
    /// As it was typed, without a value. Empty for an operand.
    std::string name;
    const char* value = nullptr;
    bool is_malformed = false;
  };

  OptionScanner(const Command& command, std::span<const std::string> arguments) : program_{command.name} {
    words_.push_back(program_.data());
    // getopt_long changes none of them.
    for (const std::string& word : arguments) words_.push_back(const_cast<char*>(word.c_str()));
    for (const Option& option : command.options) {
      for (std::string_view names = option.names; !names.empty();)
        declare(take_until(names, ','), !option.value.empty());
    }
    long_options_.emplace_back();
    optind = 0;
  }

  /// Nothing after the last word, or at "--".
  std::optional<Found> next() {
    const size_t at = std::max(optind, 1);
    const int code = ::getopt_long(static_cast<int>(words_.size()), words_.data(), letters_.c_str(),
                                   long_options_.data(), nullptr);
    if (code == -1) return std::nullopt;
    const std::string_view word = words_[at];
    if (code == operand_code) return Found{word};
    const bool is_malformed = code == '?' || code == ':';
    return Found{word,
                 word.starts_with("--") ? std::string{word.substr(0, word.find('='))}
                                        : concat('-', static_cast<char>(is_malformed ? optopt : code)),
                 optarg, is_malformed};
  }

  /// The operands behind "--", once next() has ended.
  std::span<char* const> rest() const { return std::span{words_}.subspan(optind); }

 private:
  static constexpr int operand_code = 1;
  static constexpr int long_option_code = 256;

  void declare(std::string_view name, bool has_value) {
    if (!name.starts_with("--")) return void(letters_ += concat(name.substr(1), has_value ? ":" : ""));
    long_options_.push_back({long_names_.emplace_back(name.substr(2)).c_str(),
                             has_value ? required_argument : no_argument, nullptr, long_option_code});
  }

  std::string program_;
  std::vector<char*> words_;
  /// Operands come in their places, and errors are left to the caller.
  std::string letters_ = "-:";
  std::deque<std::string> long_names_;
  std::vector<::option> long_options_;
};

std::string_view long_name_of(const Option& option) {
  return option.names.substr(option.names.rfind(',') + 1);
}

void take_value(const Option& option, const std::string& value) {
  try {
    bool allowed = option.completes != Completes::choice;
    for (std::string_view choices = option.value; !allowed && !choices.empty();)
      allowed = take_until(choices, '|') == value;
    if (!allowed) throw UsageError{"\"", value, "\" is not one of ", option.value};
    option.take(value);
  } catch (const Error& error) {
    if (dynamic_cast<const UsageError*>(&error) == nullptr &&
        dynamic_cast<const PathError*>(&error) == nullptr)
      throw;
    throw UsageError{long_name_of(option), ": ", error.what()};
  }
}

}  // namespace

bool Command::has_flag(std::span<const std::string> arguments, std::string_view flag) const {
  if (!std::ranges::contains(arguments, flag)) return false;
  for (OptionScanner scanner{*this, arguments}; const auto found = scanner.next();) {
    if (found->word == flag) return true;
  }
  return false;
}

std::vector<std::string> Command::parse(std::span<const std::string> arguments) const {
  OptionScanner scanner{*this, arguments};
  std::vector<std::string> given;
  std::vector<std::vector<std::string>> values(options.size());
  while (const auto found = scanner.next()) {
    if (found->name.empty()) {
      given.emplace_back(found->word);
      continue;
    }
    // By its whole name, since an abbreviation would change its meaning when an option is added.
    const Option* option = option_named(found->name);
    if (option == nullptr)
      throw UsageError{"unknown option ", found->word, "; put -- before an operand that starts with a dash"};
    if (found->is_malformed)
      throw UsageError{found->name, option->value.empty() ? " takes no value" : " needs a value"};
    std::vector<std::string>& own = values[option - options.data()];
    if (!own.empty() && !option->value.empty() && !option->repeatable)
      throw UsageError{long_name_of(*option), " is given twice"};
    own.emplace_back(option->value.empty() ? "" : found->value);
  }
  given.append_range(scanner.rest());
  for (size_t at = 0; at < options.size(); ++at) {
    for (const std::string& value : values[at]) take_value(options[at], value);
  }
  if (given.size() < fewest_operands)
    throw UsageError{given.empty() ? "an operand is missing" : "more operands are needed"};
  if (given.size() > most_operands) throw UsageError{"one operand too many: ", given[most_operands]};
  return given;
}

}  // namespace sf
