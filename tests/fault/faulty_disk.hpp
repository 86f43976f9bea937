#pragma once

#include <mutex>
#include <set>

#include "io/disk.hpp"

namespace sf::test {

/// Fails a chosen step, and can then lose what a power cut would.
class FaultyDisk : public Disk {
 public:
  enum class Fault : uint8_t { error, full, crash };

  /// Steps count from 0. After a crash every later step fails too.
  void fail_at(int step, Fault fault);
  bool has_failed() const { return failed_; }
  /// The next process starts, with the page cache as the last one left it.
  void restart() { fail_at(-1, Fault::error); }
  void drop_unsynced();

  File create(const std::string& path) override;
  void write(const File& file, uint64_t offset, std::string_view bytes) override;
  void sync(const File& file) override;
  void make_directory(const std::string& path) override;
  void sync_directory(const std::string& path) override;
  bool rename_if_free(const std::string& from, const std::string& to) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& path) override;

 private:
  std::unique_lock<std::mutex> step(const std::string& path);
  void renamed(const std::string& from, const std::string& to);

  std::mutex mutex_;
  int steps_left_ = -1;
  Fault fault_ = Fault::error;
  bool failed_ = false;
  std::set<std::string> unsynced_bytes_;
  std::set<std::string> unsynced_names_;
};

}  // namespace sf::test
