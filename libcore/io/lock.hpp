#pragma once

#include <functional>
#include <limits>

#include "base/observer.hpp"
#include "io/file.hpp"

namespace sf {

inline constexpr double wait_forever = std::numeric_limits<double>::infinity();

/// How long to wait for another process, and whom to tell.
struct Patience {
  double seconds = wait_forever;
  Observer* observer = nullptr;
};

/// Repeats `attempt` until it succeeds. Throws BusyError, with the text of `obstacle`, when patience runs
/// out.
void wait_until(const std::function<bool()>& attempt, const Patience& patience,
                const std::function<std::string()>& obstacle);

/// " (NAME, process ID)", as far as that is known.
std::string describe_holder(std::optional<pid_t> process);

/// Holds a lock on all of `file` until it is closed. Returns false if another holder outlasts `seconds`.
bool lock_file(const File& file, double seconds);
/// The same, but throws BusyError with `obstacle` and the holder.
void lock_file(const File& file, const Patience& patience, const std::string& obstacle);

/// Bytes of a file that are locked apart from the rest, and may lie beyond its end. The lock belongs to the
/// open file, so it also holds against other threads, and against another copy of SQLite in this process.
struct LockRange {
  int64_t first = 0;
  int64_t length = 1;

  enum class Mode : uint8_t { shared, exclusive };
  /// Throws IoError if the file system has no such locks.
  bool try_lock(const File& file, Mode mode) const;
  void unlock(const File& file) const;

  struct Holder {
    std::optional<pid_t> process;
  };
  /// One of those who keep `file` from locking the range in this mode.
  std::optional<Holder> holder(const File& file, Mode mode = Mode::exclusive) const;
};

/// An exclusive lock that tells who holds it. The kernel names no process for a LockRange, so this one is as
/// many bytes long as its holder's id.
struct SignedLock {
  int64_t first = 0;
  static constexpr int64_t longest = int64_t{1} << 23;

  bool try_lock(const File& file) const;
  void unlock(const File& file) const { LockRange{first, longest}.unlock(file); }
  std::optional<LockRange::Holder> holder(const File& file) const;
};

}  // namespace sf
