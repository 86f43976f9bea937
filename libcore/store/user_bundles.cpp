#include "store/user_bundles.hpp"

#include <unistd.h>

#include "base/entry_path.hpp"
#include "bundle/bundle.hpp"
#include "io/directory.hpp"
#include "io/metadata.hpp"
#include "io/unfinished.hpp"
#include "io/user_directory.hpp"

namespace sf {
namespace {

std::string directory_without_home() {
  return concat(temporary_directory(), "/sftools-bundles-", ::geteuid());
}

std::string bundle_directory(const StoreAddress& address) {
  const std::string own = user_directory(address.has_lasting_files ? UserFiles::state : UserFiles::cache);
  try {
    if (!own.empty()) {
      std::string directory = make_private_directory(make_private_directory(own) + "/bundles");
      if (::access(directory.c_str(), W_OK) != 0) throw IoError{"write", directory, errno};
      return directory;
    }
  } catch (const Error&) {
    // A job's home may be read-only, or somebody else's.
    if (address.has_lasting_files) throw;
  }
  if (address.has_lasting_files)
    throw Error{address.bundle,
                ": needs HOME or XDG_STATE_HOME to keep its state in; or make a bundle with sfstream pull"};
  return resolved_path(make_private_directory(directory_without_home()));
}

void remove_unused_bundles(const std::string& directory) {
  constexpr int64_t two_months = int64_t{60} * 86400;
  const File folder = open_directory(directory, O_RDONLY);
  read_directory(folder, [&](const char* name, unsigned char) {
    const auto status = status_at_if_exists(folder, name);
    if (status && std::max(status->st_atime, status->st_mtime) + two_months < Timestamp::now().seconds)
      ::unlinkat(folder.descriptor(), name, 0);
  });
}

std::string bundle_name(const StoreId& store, const std::string& location) {
  return concat(to_hex(bytes_of(store)), '-', to_hex(bytes_of(hash64(location))), ".sf");
}

}  // namespace

std::string provide_bundle_path(const StoreAddress& address, const StoreId& store) {
  const std::string directory = bundle_directory(address);
  std::string path = join_path(directory, bundle_name(store, address.data));
  if (status_if_exists(path) && !Bundle::is_bundle(path)) ::unlink(path.c_str());
  const std::array<timespec, 2> used_now{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  if (::utimensat(AT_FDCWD, path.c_str(), used_now.data(), 0) != 0 && !address.has_lasting_files)
    remove_unused_bundles(directory);
  return path;
}

std::string lasting_bundle(const StoreId& store, const std::string& location) {
  const std::string own = user_directory(UserFiles::state);
  return own.empty() ? ""
                     : concat(own, "/bundles/",
                              bundle_name(store, is_url(location) ? location : resolved_path(location)));
}

void remove_cached_names(const StoreId& store, const std::string& kept) {
  const auto remove_from = [&](const std::string& folder, std::string_view start) {
    const File directory{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), folder};
    if (!directory) return;
    const std::string resolved = resolved_path(folder);
    read_directory(directory, [&](const std::string& name, unsigned char) {
      const bool is_kept =
          join_path(folder, name).starts_with(kept) || join_path(resolved, name).starts_with(kept);
      if (name.starts_with(start) && !is_unfinished_name(name) && !is_kept)
        ::unlinkat(directory.descriptor(), name.c_str(), 0);
    });
  };
  remove_from(directory_without_home(), to_hex(bytes_of(store)));
  if (const std::string cache = user_directory(UserFiles::cache); !cache.empty()) {
    remove_from(cache + "/bundles", to_hex(bytes_of(store)));
    // A table's name does not tell its store, so all go.
    remove_from(cache + "/tables", "");
  }
}

}  // namespace sf
