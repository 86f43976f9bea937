#include "cli/command.hpp"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "base/limits.hpp"

namespace sf {
namespace {

void prepare_process() {
  // A closed standard stream would otherwise be the next file that is opened, such as the bundle.
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
    if (::fcntl(descriptor, F_GETFD) < 0)
      ::open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
  // Both become errors of the call, so that temporary files are removed.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 16384));
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
  // Buffers of a few megabytes come and go all the time, and fresh pages cost a fault each.
  ::mallopt(M_MMAP_THRESHOLD, 6 * MiB);
  ::mallopt(M_TRIM_THRESHOLD, 16 * MiB);
  // Small blocks come and go by the thousand, and merging them late costs more than doing it at once.
  ::mallopt(M_MXFAST, 0);
  // Each further arena takes 64 MiB of addresses, used or not.
  const size_t arenas = std::min<size_t>(std::max(2U, usable_cores()) + 1, 1 + address_limit() / (512 * MiB));
  ::mallopt(M_ARENA_MAX, static_cast<int>(arenas));
}

std::string_view subcommand_of(const Command& command) {
  return command.name.substr(command.name.find(' ') + 1);
}

std::string overview(std::string_view tool, const std::vector<Command>& commands) {
  std::string text = concat("Usage: ", tool, " COMMAND ...\n\nCommands:\n");
  for (const Command& command : commands)
    text += concat("  ", subcommand_of(command), std::string(10 - subcommand_of(command).size(), ' '),
                   command.summary, '\n');
  text += "\nExamples:\n";
  for (const Command& command : commands)
    text += concat("  ", command.examples.substr(0, command.examples.find('\n')), '\n');
  return concat(text, "\nSee ", tool, " COMMAND --help, and man ", tool, ".\n");
}

ExitStatus dispatch(std::string_view tool, std::span<const std::string> arguments,
                    const std::vector<Command>& commands, Console& console) {
  const bool completing = !arguments.empty() && arguments[0] == "--complete";
  if (completing) arguments = arguments.subspan(1);
  const Command* command = commands.size() == 1 ? commands.data() : nullptr;
  for (const Command& each : commands) {
    if (commands.size() == 1 || arguments.empty()) break;
    if (completing && arguments.size() == 1) {
      if (subcommand_of(each).starts_with(arguments[0])) console.line(subcommand_of(each));
    } else if (subcommand_of(each) == arguments[0]) {
      command = &each;
      arguments = arguments.subspan(1);
      break;
    }
  }
  if (completing)
    return command == nullptr || print_completions(*command, arguments, console) ? ExitStatus::ok
                                                                                 : ExitStatus::partial;
  const auto asks_for = [&](std::string_view flag) {
    return command != nullptr ? command->has_flag(arguments, flag) : Command{}.has_flag(arguments, flag);
  };
  const bool in_full = asks_for("--help-all");
  const bool has_own_h = command != nullptr && command->option_named("-h") != nullptr;
  if (in_full || asks_for("--help") || (asks_for("-h") && !has_own_h)) {
    console.out().write(command != nullptr ? command->help(in_full) : overview(tool, commands));
  } else if (asks_for("--version")) {
    console.out().print(tool, " (sftools) " SFTOOLS_VERSION "\n");
  } else if (command == nullptr) {
    throw UsageError{arguments.empty() ? "a command is missing"
                                       : concat("unknown command \"", arguments[0], '"')};
  } else {
    command->run(command->parse(arguments));
  }
  return console.status();
}

ExitStatus report_failure(std::string_view tool, Console& console) {
  try {
    throw;
  } catch (const UsageError& error) {
    console.message(concat(error.what(), " (see ", tool, " --help)"));
    return ExitStatus::usage;
  } catch (const std::bad_alloc&) {
    console.message("out of memory");
    return ExitStatus::failed;
  } catch (const std::exception& error) {
    if (const auto* io = dynamic_cast<const IoError*>(&error); io != nullptr && io->code == EPIPE)
      return ExitStatus::reader_left;
    console.message(error.what());
    if (dynamic_cast<const BusyError*>(&error) != nullptr) return ExitStatus::busy;
    return dynamic_cast<const DamageError*>(&error) != nullptr ? ExitStatus::damaged : ExitStatus::failed;
  }
}

}  // namespace

void Command::text(std::string_view names, std::string_view value, std::string_view help, std::string& target,
                   Completes completes) {
  const auto take = [&target](const std::string& given) {
    if (given.empty()) throw UsageError{"the value is empty"};
    target = given;
  };
  options.push_back({names, value, help, take, completes});
}

const Option* Command::option_named(std::string_view word) const {
  for (const Option& option : options) {
    for (std::string_view names = option.names; !names.empty();) {
      if (take_until(names, ',') == word) return &option;
    }
  }
  return nullptr;
}

std::string Command::help(bool in_full) const {
  std::string text;
  for (std::string_view forms = usage; !forms.empty();)
    text += concat(text.empty() ? "Usage: " : "       ", name, ' ', take_until(forms, '\n'), '\n');
  text += concat(summary, "\n\nOptions:\n");
  const auto add = [&](std::string_view names, std::string_view value, std::string_view what) {
    constexpr size_t column = 30;
    const size_t comma = names.find(',');
    const std::string left =
        concat("  ", comma != std::string_view::npos ? concat(names.substr(0, comma + 1), ' ') : "    ",
               names.substr(comma + 1), value.empty() ? "" : " ", value);
    text += concat(
        left, left.size() < column ? std::string(column - left.size(), ' ') : '\n' + std::string(column, ' '),
        what, '\n');
  };
  std::vector<std::string_view> listed;
  for (const Option& option : options) {
    const std::string_view long_name = option.names.substr(option.names.find(',') + 1);
    const bool is_seldom = concat(seldom, " --cache --cache-size --jobs ").contains(concat(long_name, ' '));
    if (is_seldom && !in_full) {
      listed.push_back(long_name);
    } else {
      add(option.names, option.value, option.help);
    }
  }
  if (in_full) {
    add(option_named("-h") != nullptr ? "--help" : "-h,--help", "", "print the common options");
    add("--help-all", "", "print this help");
    add("--version", "", "print the version");
  } else {
    listed.emplace_back("--version");
    text += "\n--help-all also explains:";
    for (const std::string_view option : listed) {
      constexpr size_t width = 90;
      text += concat(text.size() - text.rfind('\n') + option.size() > width ? "\n  " : " ", option);
    }
    text += '\n';
  }
  text += "\nExamples:\n";
  for (std::string_view lines = examples; !lines.empty();)
    text += concat("  ", take_until(lines, '\n'), '\n');
  return concat(text, "\nSee man ", name.substr(0, name.find(' ')), ".\n");
}

int run_tool(std::string_view tool, int argc, char** argv,
             const std::function<std::vector<Command>(Console&)>& describe) {
  prepare_process();
  Console console{std::string{tool}};
  ExitStatus status = ExitStatus::ok;
  try {
    status = dispatch(tool, std::vector<std::string>{argv + 1, argv + argc}, describe(console), console);
  } catch (...) {
    status = report_failure(tool, console);
  }
  try {
    console.end_progress();
    console.out().flush();
  } catch (...) {
    if (status <= ExitStatus::partial || console.status() == status) status = report_failure(tool, console);
  }
  return console.final_status && status != ExitStatus::reader_left ? console.final_status(status)
                                                                   : static_cast<int>(status);
}

}  // namespace sf
