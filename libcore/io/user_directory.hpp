#pragma once

#include <cstdint>
#include <string>

namespace sf {

/// Makes a directory that only this user can enter, and returns its path. Throws if another user has that
/// name.
std::string make_private_directory(std::string path);

enum class UserFiles : uint8_t {
  cache,  ///< may be deleted at any time
  state,  ///< must outlast a restart
};
/// Where the XDG convention keeps such files of sftools. Empty if the user has no home.
std::string user_directory(UserFiles kind);

}  // namespace sf
