#include "extract/placement.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

#include "base/coding.hpp"
#include "base/entry_path.hpp"
#include "base/hash.hpp"
#include "extract/restorer.hpp"
#include "io/directory.hpp"

namespace sf {
namespace {

constexpr std::string_view temporary_prefix = ".sftools-";

/// Empty where the file system has no such files, or there would be no way to name it.
File create_nameless(const File& directory, const Entry& entry) {
  static const bool has_proc = ::access("/proc/self/fd", X_OK) == 0;
  const int descriptor = has_proc ? ::openat(directory.descriptor(), ".", O_WRONLY | O_TMPFILE | O_CLOEXEC,
                                             Restorer::creation_mode(entry))
                                  : -1;
  return {descriptor, join_path(directory.name(), name_of(entry.path))};
}

void give_name(const File& file, const File& directory, const std::string& name) {
  // Before Linux 6.10 the short way is only for root.
  static std::atomic<bool> needs_proc = false;
  if (!needs_proc) {
    if (::linkat(file.descriptor(), "", directory.descriptor(), name.c_str(), AT_EMPTY_PATH) == 0) return;
    if (errno != ENOENT) throw IoError{"create", file.name(), errno};
    needs_proc = true;
  }
  if (::linkat(AT_FDCWD, concat("/proc/self/fd/", file.descriptor()).c_str(), directory.descriptor(),
               name.c_str(), AT_SYMLINK_FOLLOW) != 0)
    throw IoError{"create", file.name(), errno};
}

}  // namespace

std::string temporary_name() {
  return concat(temporary_prefix, to_hex(bytes_of(random_number())));
}

Placement::Placement(const File& directory, const Entry& entry)
    : directory_{directory}, name_{name_of(entry.path)} {
  if (!is_valid_name(name_)) throw IoError{"create", name_, EINVAL};
  file_ = create_nameless(directory, entry);
  if (file_) return;
  std::string temporary = temporary_name();
  file_ = directory.open_at(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL, Restorer::creation_mode(entry));
  made_ = std::move(temporary);
}

Placement::Placement(const File& directory, std::string_view name,
                     const std::function<void(const std::string&)>& create)
    : directory_{directory}, name_{name} {
  create_under_any_name(create);
}

Placement::~Placement() {
  if (!made_.empty()) ::unlinkat(directory_.descriptor(), made_.c_str(), 0);
}

void Placement::create_under_any_name(const std::function<void(const std::string&)>& create) {
  std::string name = name_;
  try {
    create(name);
  } catch (const IoError& error) {
    if (error.code != EEXIST) throw;
    create(name = temporary_name());
  }
  made_ = std::move(name);
}

void Placement::keep() {
  if (made_.empty())
    create_under_any_name([&](const std::string& name) { give_name(file_, directory_, name); });
  if (file_) file_.close();
  if (made_ == name_) return made_.clear();
  const int at = directory_.descriptor();
  const auto rename = [&] { return ::renameat(at, made_.c_str(), at, name_.c_str()) == 0; };
  const bool is_placed =
      rename() || (errno == EISDIR && ::unlinkat(at, name_.c_str(), AT_REMOVEDIR) == 0 && rename());
  if (const int code = errno; !is_placed) throw IoError{"replace", join_path(directory_.name(), name_), code};
  // The destructor removes the temporary name, which a rename onto another name of the same file leaves.
}

void remove_unplaced(const File& directory) {
  // A directory that can be written need not be one that can be listed.
  const File listed{::openat(directory.descriptor(), ".", O_RDONLY | O_CLOEXEC), directory.name()};
  if (!listed) return;
  read_directory(listed, [&](const char* name, unsigned char) {
    const std::string_view text = name;
    if (text.starts_with(temporary_prefix) &&
        is_hex(text.substr(temporary_prefix.size()), 2 * sizeof(uint64_t)))
      ::unlinkat(directory.descriptor(), name, 0);
  });
}

}  // namespace sf
