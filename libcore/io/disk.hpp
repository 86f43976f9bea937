#pragma once

#include "io/access.hpp"

namespace sf {

/// The calls that change a store's files: its data directory, its bundle and its spool.
class Disk {
 public:
  enum class Step : uint8_t { create, write, sync, sync_directory, rename, remove };

  virtual ~Disk() = default;
  static Disk& real();

  /// Told of each step before it is taken. Tests throw an IoError here, and note what a power cut would
  /// leave.
  virtual void before(Step /*step*/, const std::string& /*path*/) {}

  File create(const std::string& path, const Access& access);
  /// For a file that several processes make, such as a lock.
  File open_or_create(const std::string& path, const Access& access);
  void write(const File& file, uint64_t offset, std::string_view bytes);
  void sync(const File& file);
  /// Does nothing if the directory exists.
  void make_directory(const std::string& path, const Access& access);
  void sync_directory(const std::string& path);
  /// Returns false, and leaves `from`, if `to` exists.
  bool rename_if_free(const std::string& from, const std::string& to);
  void rename(const std::string& from, const std::string& to);
  /// Does nothing if the file is gone.
  void remove(const std::string& path);
};

}  // namespace sf
