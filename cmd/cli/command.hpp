#pragma once

#include "cli/console.hpp"
#include "store/store.hpp"

namespace sf {

/// What an operand or an option's value can be completed to.
enum class Completes : uint8_t { nothing, file, entry, version, choice };

struct Option {
  /// "-T,--files-from"
  std::string_view names;
  /// What its value is called; empty for a flag. "a|b" lists the only values that it takes.
  std::string_view value;
  std::string_view help;
  std::function<void(const std::string&)> take;
  Completes completes = Completes::nothing;
  bool repeatable = false;
};

/// The one description of a command, from which parsing, --help and completion all follow.
struct Command {
  std::string_view name;
  std::string_view summary;
  /// The operands, one form a line.
  std::string_view usage;
  std::string_view examples;
  std::vector<Option> options;
  /// The long names of the options that --help only lists, between spaces.
  std::string seldom;
  size_t fewest_operands = 1;
  size_t most_operands = SIZE_MAX;
  /// For the operands after the first.
  Completes operands = Completes::entry;
  std::function<void(std::vector<std::string> operands)> run;

  void flag(std::string_view names, std::string_view help, bool& target) {
    options.push_back({names, "", help, [&target](const std::string&) { target = true; }});
  }
  void text(std::string_view names, std::string_view value, std::string_view help, std::string& target,
            Completes completes = Completes::file);
  void option(Option option) { options.push_back(std::move(option)); }

  std::string help(bool in_full) const;
  const Option* option_named(std::string_view word) const;
  /// Whether `flag` stands where an option does, and not as a value or an operand.
  bool has_flag(std::span<const std::string> arguments, std::string_view flag) const;
  /// Calls each option's `take`, and returns the operands. Throws UsageError.
  std::vector<std::string> parse(std::span<const std::string> arguments) const;
};

/// Runs a tool, and turns what it throws into a message and a status. With several commands, the first
/// argument chooses one by the last word of its name.
int run_tool(std::string_view tool, int argc, char** argv,
             const std::function<std::vector<Command>(Console&)>& describe);

/// For a class whose `describe(Console&)` gives its command, or a list of them.
template <class Tool>
int run_tool(std::string_view name, int argc, char** argv) {
  std::optional<Tool> tool;
  return run_tool(name, argc, argv, [&](Console& console) {
    auto described = tool.emplace().describe(console);
    if constexpr (std::is_same_v<decltype(described), Command>) {
      std::vector<Command> commands;
      commands.push_back(std::move(described));
      return commands;
    } else {
      return described;
    }
  });
}

/// Prints the words that could stand for the last of `words`. Returns false if file names should be offered.
bool print_completions(const Command& command, std::span<const std::string> words, Console& console);

}  // namespace sf
