#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <optional>
#include <string>
#include <utility>

#include "base/error.hpp"

namespace sf {

/// An open descriptor, and the name that errors give it.
class File {
 public:
  File() = default;
  File(int descriptor, std::string name) : descriptor_{descriptor}, name_{std::move(name)} {}
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept;
  ~File();

  static File open(const std::string& path, int flags, mode_t mode = 0666);
  /// Nothing if the file or a directory above it does not exist.
  static std::optional<File> open_if_exists(const std::string& path, int flags);
  /// `path`, or standard input for "-".
  static File open_input(const std::string& path);
  /// A copy of one of the process's descriptors.
  static File duplicate(int descriptor, std::string name);
  /// A nameless file in $TMPDIR.
  static File temporary();
  /// Opens `name` in this directory.
  File open_at(const char* name, int flags, mode_t mode = 0666) const;

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }

  void set_name(std::string name) { name_ = std::move(name); }
  struct stat status() const;
  uint64_t size() const { return static_cast<uint64_t>(status().st_size); }
  /// Returns what one read gives; 0 at the end.
  size_t read_some(char* into, size_t length) const;
  /// Returns less than `length` only at the end of the file.
  size_t read_at(uint64_t offset, char* into, size_t length) const;
  std::string read_all() const;
  void write(std::string_view bytes) const;
  void write_at(uint64_t offset, std::string_view bytes) const;
  void truncate(uint64_t size) const;
  void sync() const;
  /// Reports what the destructor would hide: NFS delivers write errors here.
  void close();

 private:
  int descriptor_ = -1;
  std::string name_;
};

/// The status of what `path` leads to, or nothing if it does not exist.
std::optional<struct stat> status_if_exists(const std::string& path);
/// The directory that holds `path`; "." for a bare name.
std::string directory_of(const std::string& path);
/// `path` from the root, with symlinks resolved as far as it exists.
std::string resolved_path(const std::string& path);
std::string temporary_directory();

/// Which file a status belongs to.
struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;

  static FileIdentity of(const struct stat& status) { return {status.st_dev, status.st_ino}; }
  bool operator==(const FileIdentity&) const = default;
};

}  // namespace sf
