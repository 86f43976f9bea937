#pragma once

#include <map>
#include <mutex>

#include "io/disk.hpp"

namespace sf::test {

/// Fails a chosen step, and can then put everything beneath its root back to what was synced.
class FaultyDisk : public Disk {
 public:
  enum class Fault : uint8_t { error, full, crash };
  /// What a power cut does to a removal that was not synced. Either can be the worse.
  enum class Removals : uint8_t { stay, are_undone };

  /// `root` is an empty directory.
  explicit FaultyDisk(std::string root) : root_{std::move(root)} {}

  /// Steps count from 0. After a crash every later step fails too.
  void fail_at(int step, Fault fault);
  bool has_failed() const { return failed_; }
  /// The next process starts, with the page cache as the last one left it.
  void restart() { fail_at(-1, Fault::error); }
  /// No file beneath the root may be in use.
  void cut_power(Removals removals);

  void before(Step step, const std::string& path) override;

 private:
  /// What the disk itself has of a file or a directory.
  struct Durable {
    /// Keeps the inode number from being given to another.
    File pin;
    std::string bytes;
    std::map<std::string, ino_t> names;
  };

  Durable* durable(const std::string& path);
  void remember(const std::string& path);
  void forget_removed(const std::string& directory);
  void restore(const std::map<ino_t, Durable>& disk, ino_t inode, const std::string& path);

  std::string root_;
  std::mutex mutex_;
  int steps_left_ = -1;
  Fault fault_ = Fault::error;
  bool failed_ = false;
  std::string last_path_;
  int writes_in_a_row_ = 0;
  std::map<ino_t, Durable> durable_;
};

}  // namespace sf::test
