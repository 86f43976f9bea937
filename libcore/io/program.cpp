#include "io/program.hpp"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "io/file.hpp"

namespace sf {
namespace {

pid_t start_program(std::vector<std::string>& words, const File& output) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&files, output.descriptor(), STDOUT_FILENO);
  // This process ignores some signals, and some of its threads block all.
  posix_spawnattr_t attributes;
  sigset_t signals;
  ::posix_spawnattr_init(&attributes);
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigaddset(&signals, SIGPIPE);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t process = 0;
  const int code = ::posix_spawnp(&process, arguments[0], &files, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (code != 0) throw Error{words[0], ": cannot run: ", errno_text(code)};
  return process;
}

}  // namespace

std::optional<std::vector<std::string>> split_words(std::string_view line) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      is_in_word = false;
      continue;
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    const char next = at + 1 < line.size() ? line[at + 1] : '\0';
    if (letter == '\\' && next != '\0' && (quote == 0 || (quote == '"' && (next == '"' || next == '\\')))) {
      words.back() += line[++at];
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else {
      words.back() += letter;
    }
  }
  return quote == 0 ? std::optional{std::move(words)} : std::nullopt;
}

std::string output_of_program(std::vector<std::string> words, std::chrono::seconds limit) {
  // Not a pipe, which a daemon that the program starts would hold open.
  const File output{::memfd_create("sftools-output", MFD_CLOEXEC), words.at(0)};
  if (!output) throw Error{words[0], ": cannot run: ", errno_text(errno)};
  const pid_t process = start_program(words, output);
  const auto deadline = std::chrono::steady_clock::now() + limit;
  // A program that ignores SIGCHLD gets no status, and then the output has to tell.
  int status = 0;
  for (bool is_running = true; is_running;) {
    is_running = ::waitpid(process, &status, WNOHANG) == 0;
    const bool is_too_long = output.size() > MiB;
    if (is_too_long || (is_running && std::chrono::steady_clock::now() > deadline)) {
      if (is_running && ::kill(process, SIGKILL) == 0) ::waitpid(process, nullptr, 0);
      throw Error{words[0], is_too_long ? ": printed more than 1 MiB"
                                        : concat(": did not end within ", limit.count(), " seconds")};
    }
    if (is_running) std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
  if (WIFSIGNALED(status)) throw Error{words[0], ": was ended by signal ", WTERMSIG(status)};
  if (WEXITSTATUS(status) != 0) throw Error{words[0], ": ended with status ", WEXITSTATUS(status)};
  return output.read_all();
}

}  // namespace sf
