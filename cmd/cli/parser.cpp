#include <getopt.h>

#include <deque>

#include "cli/command.hpp"

namespace sf {
namespace {

/// A command's options in the form that getopt_long takes. Its code for a long one is above any letter.
class OptionTable {
 public:
  static constexpr int operand = 1;
  static constexpr int missing_value = ':';

  explicit OptionTable(const std::vector<Option>& options) {
    for (const Option& each : options) {
      for (std::string_view names = each.names; !names.empty();) {
        const std::string_view name = take_until(names, ',');
        if (!name.starts_with("--")) {
          letters_ += concat(name.substr(1), each.value.empty() ? "" : ":");
          continue;
        }
        long_options_.push_back({long_names_.emplace_back(name.substr(2)).c_str(),
                                 each.value.empty() ? no_argument : required_argument, nullptr, long_code});
      }
    }
    long_options_.emplace_back();
    optind = 0;
  }

  /// The next code, or -1 after the last word or "--".
  int next(std::vector<char*>& words) const {
    return ::getopt_long(static_cast<int>(words.size()), words.data(), letters_.c_str(), long_options_.data(),
                         nullptr);
  }

 private:
  static constexpr int long_code = 256;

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

std::vector<std::string> Command::parse(std::span<const std::string> arguments) const {
  std::string program{name};
  std::vector<char*> words{program.data()};
  // getopt_long changes none of them.
  for (const std::string& word : arguments) words.push_back(const_cast<char*>(word.c_str()));
  const OptionTable table{options};
  std::vector<std::string> found;
  std::vector<std::vector<std::string>> values(options.size());
  for (int at = 1, code = 0; (code = table.next(words)) != -1; at = optind) {
    const std::string_view word = words[at];
    if (code == OptionTable::operand) {
      found.emplace_back(word);
      continue;
    }
    const bool has_failed = code == '?' || code == OptionTable::missing_value;
    // By its name, since an abbreviation would change its meaning when an option is added.
    const std::string given = word.starts_with("--")
                                  ? std::string{word.substr(0, word.find('='))}
                                  : concat('-', static_cast<char>(has_failed ? optopt : code));
    const Option* option = option_named(given);
    if (option == nullptr)
      throw UsageError{"unknown option ", word, "; put -- before an operand that starts with a dash"};
    if (has_failed) throw UsageError{given, option->value.empty() ? " takes no value" : " needs a value"};
    std::vector<std::string>& own = values[option - options.data()];
    if (!own.empty() && !option->value.empty() && !option->repeatable)
      throw UsageError{long_name_of(*option), " is given twice"};
    own.emplace_back(option->value.empty() ? "" : optarg);
  }
  found.insert(found.end(), words.begin() + optind, words.end());
  for (size_t at = 0; at < options.size(); ++at) {
    for (const std::string& value : values[at]) take_value(options[at], value);
  }
  if (found.size() < fewest_operands)
    throw UsageError{found.empty() ? "an operand is missing" : "more operands are needed"};
  if (found.size() > most_operands) throw UsageError{"one operand too many: ", found[most_operands]};
  return found;
}

}  // namespace sf
