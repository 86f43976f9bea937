#pragma once

#include "io/disk.hpp"

// A file that is being written has a random name, which also tells the machine that writes it, and is locked
// for as long as its writer lives.

namespace sf {

std::string unfinished_name();
bool is_unfinished_name(std::string_view name);

/// Has no lasting name before keep() is called, and is removed if it never is.
class UnfinishedFile {
 public:
  /// The path is `prefix` and a random name. Without `access` it gets the modes of any new file.
  UnfinishedFile(Disk& disk, const std::string& prefix, const std::optional<Access>& access);
  UnfinishedFile(const UnfinishedFile&) = delete;
  ~UnfinishedFile();

  const File& file() const { return file_; }
  const std::string& path() const { return file_.name(); }
  /// Call this once it has been renamed. Returns it, still open.
  File keep(std::string new_path);

 private:
  File file_;
};

/// Removes the files that were made with this prefix by writers that are dead.
void remove_abandoned(const std::string& prefix);

}  // namespace sf
