#include "io/file.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/entry_path.hpp"

namespace sf {
namespace {

template <class Call>
size_t transfer(const char* operation, const std::string& name, Call call) {
  for (;;) {
    const ssize_t done = call();
    if (done >= 0) return static_cast<size_t>(done);
    if (errno != EINTR) throw IoError{operation, name, errno};
  }
}

}  // namespace

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::open(const std::string& path, int flags, mode_t mode) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  if (descriptor < 0) throw IoError{(flags & O_CREAT) != 0 ? "create" : "open", path, errno};
  return {descriptor, path};
}

std::optional<File> File::open_if_exists(const std::string& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC);
  if (descriptor >= 0) return File{descriptor, path};
  if (errno == ENOENT) return std::nullopt;
  throw IoError{"open", path, errno};
}

File File::open_input(const std::string& path) {
  return path == "-" ? duplicate(STDIN_FILENO, "standard input") : open(path, O_RDONLY);
}

File File::duplicate(int descriptor, std::string name) {
  const int copy = ::fcntl(descriptor, F_DUPFD_CLOEXEC, 3);
  if (copy < 0) throw IoError{"open", name, errno};
  return {copy, std::move(name)};
}

File File::temporary() {
  int descriptor = ::open(temporary_directory().c_str(), O_RDWR | O_TMPFILE | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) {
    // NFS has no files without a name.
    std::string path = join_path(temporary_directory(), "sftools-XXXXXX");
    descriptor = ::mkostemp(path.data(), O_CLOEXEC);
    if (descriptor < 0) throw IoError{"create a temporary file", temporary_directory(), errno};
    ::unlink(path.c_str());
  }
  return {descriptor, concat("temporary file in ", temporary_directory())};
}

File File::open_at(const char* name, int flags, mode_t mode) const {
  std::string path = std::string_view{name} == "." ? name_ : join_path(name_, name);
  const int descriptor = ::openat(descriptor_, name, flags | O_CLOEXEC, mode);
  if (descriptor < 0) throw IoError{(flags & O_CREAT) != 0 ? "create" : "open", path, errno};
  return {descriptor, std::move(path)};
}

struct stat File::status() const {
  struct stat status;
  if (::fstat(descriptor_, &status) != 0) throw IoError{"stat", name_, errno};
  return status;
}

size_t File::read_some(char* into, size_t length) const {
  return transfer("read", name_, [&] { return ::read(descriptor_, into, length); });
}

size_t File::read_at(uint64_t offset, char* into, size_t length) const {
  size_t done = 0;
  while (done < length) {
    const size_t more = transfer("read", name_, [&] {
      return ::pread(descriptor_, into + done, length - done, static_cast<off_t>(offset + done));
    });
    if (more == 0) break;
    done += more;
  }
  return done;
}

std::string File::read_all() const {
  std::string bytes(size(), '\0');
  bytes.resize(read_at(0, bytes.data(), bytes.size()));
  return bytes;
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    bytes.remove_prefix(
        transfer("write", name_, [&] { return ::write(descriptor_, bytes.data(), bytes.size()); }));
  }
}

void File::write_at(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const size_t done = transfer("write", name_, [&] {
      return ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    });
    bytes.remove_prefix(done);
    offset += done;
  }
}

void File::truncate(uint64_t size) const {
  if (::ftruncate(descriptor_, static_cast<off_t>(size)) != 0) throw IoError{"resize", name_, errno};
}

void File::sync() const {
  if (::fsync(descriptor_) != 0) throw IoError{"sync", name_, errno};
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) throw IoError{"write", name_, errno};
}

std::optional<struct stat> status_if_exists(const std::string& path) {
  struct stat status;
  if (::stat(path.c_str(), &status) == 0) return status;
  if (errno == ENOENT) return std::nullopt;
  throw IoError{"stat", path, errno};
}

std::string directory_of(const std::string& path) {
  const size_t slash = path.rfind('/', path.find_last_not_of('/'));
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

std::string resolved_path(const std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  std::string resolved = error ? "" : std::filesystem::weakly_canonical(absolute, error).string();
  if (error) throw IoError{"resolve", path, error.value()};
  if (resolved.size() > 1 && resolved.ends_with('/')) resolved.pop_back();
  return resolved;
}

std::string temporary_directory() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

}  // namespace sf
