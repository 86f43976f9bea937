#include "io/user_directory.hpp"

#include <unistd.h>

#include "io/directory.hpp"

namespace sf {

std::string make_private_directory(std::string path) {
  make_directories(directory_of(path));
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) throw IoError{"create", path, errno};
  if (File::open(path, O_PATH | O_NOFOLLOW | O_DIRECTORY).status().st_uid != ::geteuid())
    throw Error{path, ": belongs to another user"};
  return path;
}

std::string user_directory(UserFiles kind) {
  const char* chosen = std::getenv(kind == UserFiles::cache ? "XDG_CACHE_HOME" : "XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  if (chosen != nullptr && chosen[0] == '/') return concat(chosen, "/sftools");
  return home != nullptr && home[0] == '/'
             ? concat(home, kind == UserFiles::cache ? "/.cache" : "/.local/state", "/sftools")
             : "";
}

}  // namespace sf
