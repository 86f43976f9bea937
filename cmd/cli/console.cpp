#include "cli/console.hpp"

#include <unistd.h>

#include "base/quoting.hpp"

namespace sf {

Console::Console(std::string tool)
    : tool_{std::move(tool)},
      out_{File::duplicate(STDOUT_FILENO, "standard output")},
      shows_progress_{::isatty(STDERR_FILENO) == 1} {}

Console::~Console() {
  end_progress();
}

std::string_view Console::shown(std::string_view name) {
  const bool quote =
      out_.is_terminal() ? needs_quoting(name) || !is_utf8(name) : !nul_separated && needs_quoting(name);
  return quote ? quoted_ = c_quote(name) : name;
}

void Console::write_error(std::string_view text) {
  const std::lock_guard lock{mutex_};
  const std::string all = concat(std::exchange(progress_shown_, false) ? "\r\033[K" : "", text);
  [[maybe_unused]] const ssize_t nobody_to_tell =
      all.empty() ? 0 : ::write(STDERR_FILENO, all.data(), all.size());
}

void Console::end_progress() {
  write_error("");
}

void Console::action(std::string_view verb, std::string_view path) {
  share_terminal_with_data();
  if (!json) return line(verb, '\t', shown(path));
  object([&](JsonWriter& writer) { writer.text("action", verb).text("path", path); });
}

void Console::message(std::string_view text) {
  write_error(concat(tool_, ": ", printable(text), '\n'));
  if (on_message) on_message(printable(text));
}

void Console::report(ExitStatus status, std::string_view path, std::string_view cause) {
  const std::lock_guard lock{mutex_};
  status_ = std::max(status_, status);
  if (path.empty()) return message(cause);
  message(concat(needs_quoting(path) || !is_utf8(path) ? c_quote(path) : std::string{path}, ": ", cause));
}

void Console::skipped(std::string_view path, std::string_view cause) {
  const std::lock_guard lock{mutex_};
  report(ExitStatus::partial, path, cause);
  if (on_skip) on_skip(path);
}

void Console::damaged(std::string_view path, std::string_view cause) {
  report(ExitStatus::damaged, path, cause);
}

void Console::note(std::string_view text) {
  message(text);
}

void Console::waiting(std::string_view why) {
  if (!quiet) message(concat(why, "; waiting"));
}

void Console::advance(uint64_t files, uint64_t bytes) {
  if (!shows_progress_ || quiet) return;
  const std::lock_guard lock{mutex_};
  files_ += files;
  bytes_ += bytes;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_shown_ < std::chrono::milliseconds{250}) return;
  last_shown_ = now;
  const double rate = static_cast<double>(bytes_) / std::chrono::duration<double>{now - start_}.count();
  write_error(concat(tool_, ": ", counted(files_, unit), ", ", human_size(bytes_), ", ",
                     human_size(static_cast<uint64_t>(rate)), "/s"));
  progress_shown_ = true;
}

}  // namespace sf
