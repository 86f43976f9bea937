#pragma once

#include "format/log_file.hpp"
#include "storage/storage.hpp"

namespace sf {

/// Reads one log file, for one thread. It fetches neighbouring bodies together, and no byte twice in a row.
class LogFileReader {
 public:
  /// Fetches the file's start, and if that is cheap, as far as `wanted`. Null if the file is absent.
  static std::shared_ptr<LogFileReader> open(Storage& storage, std::string name, uint64_t wanted = 0);
  LogFileReader(Storage& storage, std::string name) : storage_{storage}, name_{std::move(name)} {}

  const std::string& name() const { return name_; }
  std::string describe() const { return storage_.describe(name_); }
  /// Valid until the first read().
  std::string_view start() const { return window_; }
  /// Says that what lies before `end` is going to be read.
  void expect_until(uint64_t end) { expected_end_ = end; }
  /// Throws DamageError if the file ends early, and MissingError if it is gone.
  void read(uint64_t offset, char* into, size_t length);

 private:
  Storage& storage_;
  std::string name_;
  std::string window_;
  uint64_t window_offset_ = 0;
  uint64_t expected_end_ = 0;
};

/// Where the records of one transaction, or of one snapshot, lie.
struct LogBody {
  std::shared_ptr<LogFileReader> file;
  LogIndexEntry entry;

  using Bytes = std::function<void(std::string_view)>;
  /// Visits its records, and gives `copy` its bytes. Throws MissingError if a checkpoint has replaced the
  /// file meanwhile.
  void read(const std::function<void(const Record&)>& visit, const Bytes& copy = {}) const;
  /// Checks only its digest.
  void verify(const Bytes& copy = {}) const;
};

}  // namespace sf
