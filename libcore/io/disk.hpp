#pragma once

#include <memory>

#include "io/file.hpp"

namespace sf {

/// The calls that change a data directory. Tests override them to fail each step and to lose what was not
/// synced.
class Disk {
 public:
  virtual ~Disk() = default;

  virtual File create(const std::string& path);
  virtual void write(const File& file, uint64_t offset, std::string_view bytes);
  virtual void sync(const File& file);
  /// Does nothing if the directory exists.
  virtual void make_directory(const std::string& path);
  virtual void sync_directory(const std::string& path);
  /// Returns false, and leaves `from`, if `to` exists.
  virtual bool rename_if_free(const std::string& from, const std::string& to);
  virtual void rename(const std::string& from, const std::string& to);
  /// Does nothing if the file is gone.
  virtual void remove(const std::string& path);
};

/// Holds a kernel lock on `file` until it is closed. Returns false if another holder outlasts `seconds`.
bool lock_file(const File& file, double seconds);

}  // namespace sf
