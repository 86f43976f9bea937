#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/command.hpp"

namespace sf {
namespace {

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
    throw UsageError{option.names.substr(option.names.rfind(',') + 1), ": ", error.what()};
  }
}

}  // namespace

std::vector<std::string> Command::parse(std::span<const std::string> arguments) const {
  auto dashes = arguments.begin();
  // An option's value may be two dashes too.
  for (bool is_value = false; dashes != arguments.end() && (is_value || *dashes != "--"); ++dashes) {
    const Option* option = is_value ? nullptr : option_named(*dashes);
    is_value = option != nullptr && !option->value.empty();
  }
  std::vector<std::string> found{arguments.begin(), dashes};
  // Scripts call the tools in loops, mostly without options.
  const auto is_option = [](const std::string& word) { return word.size() > 1 && word.starts_with('-'); };
  if (std::ranges::any_of(found, is_option)) {
    CLI::App app;
    app.set_help_flag();
    // Operands are taken as extras, since CLI11 would split one like "[a,b]" into a list.
    app.allow_extras();
    std::vector<CLI::Option*> parsed;
    for (const Option& option : options) {
      const std::string names{option.names};
      parsed.push_back(option.value.empty()
                           ? app.add_flag(names)->disable_flag_override()
                           : app.add_option(names)->expected(1)->allow_extra_args(false)->take_all());
    }
    try {
      std::ranges::reverse(found);
      app.parse(found);
    } catch (const CLI::Error& error) {
      throw UsageError{error.what()};
    }
    found = app.remaining();
    if (const auto unknown = std::ranges::find_if(found, is_option); unknown != found.end()) {
      throw UsageError{"unknown option ", *unknown, "; put -- before an operand that starts with a dash"};
    }
    for (size_t at = 0; at < options.size(); ++at) {
      const Option& option = options[at];
      if (parsed[at]->count() > 1 && !option.value.empty() && !option.repeatable)
        throw UsageError{parsed[at]->get_name(), " is given twice"};
      for (const std::string& value : parsed[at]->results()) take_value(option, value);
    }
  }
  if (dashes != arguments.end()) found.insert(found.end(), dashes + 1, arguments.end());
  if (found.size() < fewest_operands)
    throw UsageError{found.empty() ? "an operand is missing" : "more operands are needed"};
  if (found.size() > most_operands) throw UsageError{"one operand too many: ", found[most_operands]};
  return found;
}

}  // namespace sf
