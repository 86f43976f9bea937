#include "io/lock.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cmath>
#include <future>
#include <thread>
#include <vector>

namespace sf {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::seconds wait_worth_telling{1};

struct flock request_for(LockRange range, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = range.first, .l_len = range.length};
}

short type_of(LockRange::Mode mode) {
  return mode == LockRange::Mode::shared ? F_RDLCK : F_WRLCK;
}

std::optional<struct flock> find_obstacle(const File& file, LockRange range, short type) {
  struct flock found = request_for(range, type);
  if (::fcntl(file.descriptor(), F_OFD_GETLK, &found) != 0) throw IoError{"lock", file.name(), errno};
  return found.l_type == F_UNLCK ? std::nullopt : std::optional{found};
}

bool take_whole(const File& file, int flags) {
  while (::flock(file.descriptor(), LOCK_EX | flags) != 0) {
    // Where there are no locks, the conditional create of the segment decides between writers.
    if (errno == ENOSYS || errno == EOPNOTSUPP) return true;
    if (errno == EWOULDBLOCK) return false;
    if (errno != EINTR) throw IoError{"lock", file.name(), errno};
  }
  return true;
}

/// Nothing if it runs on another machine.
std::optional<pid_t> holder_of_whole(const File& file) {
  const struct stat status = file.status();
  const File table{::open("/proc/locks", O_RDONLY | O_CLOEXEC), "/proc/locks"};
  std::string lines;
  std::array<char, 4096> block;
  while (const size_t length = table ? table.read_some(block.data(), block.size()) : 0)
    lines.append(block.data(), length);
  // "1: FLOCK  ADVISORY  WRITE 4242 fe:00:1234 0 EOF". The device is left aside: on Btrfs, stat(2) gives
  // another.
  for (std::string_view rest = lines; !rest.empty();) {
    std::vector<std::string_view> words;
    for (std::string_view line = take_until(rest, '\n'); !line.empty();) {
      if (const std::string_view word = take_until(line, ' '); !word.empty()) words.push_back(word);
    }
    pid_t process = 0;
    if (words.size() > 5 && words[1] == "FLOCK" && words[5].ends_with(concat(':', status.st_ino)) &&
        parse_number(words[4], process))
      return process;
  }
  return std::nullopt;
}

}  // namespace

void wait_until(const std::function<bool()>& attempt, const Patience& patience,
                const std::function<std::string()>& obstacle) {
  const Clock::time_point start = Clock::now();
  for (bool has_told = false; !attempt();) {
    const std::chrono::duration<double> waited = Clock::now() - start;
    if (waited.count() >= patience.seconds) throw BusyError{obstacle()};
    if (waited >= wait_worth_telling && !std::exchange(has_told, true) && patience.observer != nullptr)
      patience.observer->waiting(obstacle());
    std::this_thread::sleep_for(std::chrono::milliseconds{has_told ? 4 : 1});
  }
}

std::string describe_holder(std::optional<pid_t> process) {
  if (process.value_or(0) <= 0) return "";
  std::array<char, 32> start{};
  const File command{::open(concat("/proc/", *process, "/comm").c_str(), O_RDONLY | O_CLOEXEC), ""};
  const ssize_t length = command ? ::read(command.descriptor(), start.data(), start.size()) : 0;
  const std::string_view name{start.data(), static_cast<size_t>(std::max<ssize_t>(length - 1, 0))};
  return concat(" (", name, name.empty() ? "" : ", ", "process ", *process, ')');
}

bool lock_file(const File& file, double seconds) {
  try {
    wait_until([&] { return take_whole(file, LOCK_NB); }, {seconds}, [] { return ""; });
    return true;
  } catch (const BusyError&) {
    return false;
  }
}

void lock_file(const File& file, const Patience& patience, const std::string& obstacle) {
  const auto explain = [&] { return obstacle + describe_holder(holder_of_whole(file)); };
  if (take_whole(file, LOCK_NB)) return;
  if (!std::isinf(patience.seconds))
    return wait_until([&] { return take_whole(file, LOCK_NB); }, patience, explain);
  // In the kernel's queue, hundreds of writers wait at no cost.
  std::future<bool> taken = std::async(std::launch::async, [&] { return take_whole(file, 0); });
  if (taken.wait_for(wait_worth_telling) == std::future_status::timeout && patience.observer != nullptr)
    patience.observer->waiting(explain());
  taken.get();
}

bool LockRange::try_lock(const File& file, Mode mode) const {
  struct flock request = request_for(*this, type_of(mode));
  if (::fcntl(file.descriptor(), F_OFD_SETLK, &request) == 0) return true;
  if (errno != EAGAIN && errno != EACCES && errno != EINTR) throw IoError{"lock", file.name(), errno};
  return false;
}

void LockRange::unlock(const File& file) const {
  struct flock request = request_for(*this, F_UNLCK);
  ::fcntl(file.descriptor(), F_OFD_SETLK, &request);
}

std::optional<LockRange::Holder> LockRange::holder(const File& file, Mode mode) const {
  const std::optional<struct flock> found = find_obstacle(file, *this, type_of(mode));
  return found ? std::optional{Holder{found->l_pid}} : std::nullopt;
}

bool SignedLock::try_lock(const File& file) const {
  return LockRange{first, ::getpid()}.try_lock(file, LockRange::Mode::exclusive);
}

std::optional<LockRange::Holder> SignedLock::holder(const File& file) const {
  const std::optional<struct flock> found = find_obstacle(file, {first, 1}, F_WRLCK);
  return found ? std::optional{LockRange::Holder{static_cast<pid_t>(found->l_len)}} : std::nullopt;
}

}  // namespace sf
