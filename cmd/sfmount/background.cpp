#include "sfmount/background.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include "io/directory.hpp"

namespace sf {

Background::Background(File log) : log_{std::move(log)} {
  if (const auto open_files = File::open_if_exists("/proc/self/fd", O_RDONLY | O_DIRECTORY)) {
    read_directory(*open_files, [&](const char* name, unsigned char) {
      int descriptor = -1;
      if (parse_number(name, descriptor) && descriptor != open_files->descriptor() &&
          descriptor != log_.descriptor())
        inherited_.push_back(descriptor);
    });
  }
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw IoError{"create", "a pipe", errno};
  const File waiting{ends[0], "pipe"};
  ready_ = {ends[1], "pipe"};
  const pid_t child = ::fork();
  if (child < 0) throw IoError{"start", "the background process", errno};
  if (child == 0) return;
  ready_ = {};
  char ready = 0;
  int status = 0;
  if (waiting.read_some(&ready, 1) == 0) ::waitpid(child, &status, 0);
  constexpr int failed = 3;
  ::_exit(WIFEXITED(status) ? WEXITSTATUS(status) : failed);
}

void Background::detach(bool leaves_directory) {
  ::setsid();
  [[maybe_unused]] const int all_paths_are_absolute = leaves_directory ? ::chdir("/") : 0;
  // Whoever reads the caller's pipes must see them end.
  const int nowhere = ::open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nowhere, descriptor);
  for (const int descriptor : inherited_) ::dup2(nowhere, descriptor);
  ::close(nowhere);
  if (log_) ::dup2(log_.descriptor(), STDERR_FILENO);
  detached_ = true;
  [[maybe_unused]] const ssize_t the_caller_may_be_gone = ::write(ready_.descriptor(), "!", 1);
  ready_ = {};
}

}  // namespace sf
