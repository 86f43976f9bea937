#pragma once

#include <functional>

#include "base/entry.hpp"
#include "io/file.hpp"

namespace sf {

/// An entry on its way into a directory. It gets its name last, so that name never has a part of a file.
class Placement {
 public:
  /// For a regular file, which has no name at all until then where the file system allows that.
  Placement(const File& directory, const Entry& entry);
  /// For anything else. `create` makes it under the name that it is given.
  Placement(const File& directory, std::string_view name,
            const std::function<void(const std::string&)>& create);
  Placement(const Placement&) = delete;
  ~Placement();

  File& file() { return file_; }
  /// Replaces what has the name, except a directory that is not empty.
  void keep();
  const std::string& name() const { return name_; }

 private:
  void create_under_any_name(const std::function<void(const std::string&)>& create);

  const File& directory_;
  std::string name_;
  std::string made_;
  File file_;
};

std::string temporary_name();
/// Removes what a killed run left in a directory under temporary names.
void remove_unplaced(const File& directory);

}  // namespace sf
