#include "storage/directory_storage.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "base/coding.hpp"
#include "base/entry_path.hpp"
#include "base/hash.hpp"
#include "base/limits.hpp"
#include "format/names.hpp"
#include "io/directory.hpp"
#include "io/metadata.hpp"
#include "io/unfinished.hpp"

namespace sf {
namespace {

constexpr const char* lock_name = "lock";
constexpr const char* reserve_name = "reserve";
constexpr const char* uploads_folder = "tmp";
constexpr const char* claims_name = "tmp/claims";
constexpr std::string_view spare_prefix = "sftools-spare-";

struct FileLock : WriterLock {
  // Closing would not do: a child of fork() may have the descriptor too.
  ~FileLock() override { ::flock(file.descriptor(), LOCK_UN); }
  File file;
};

ObjectInfo object_info(std::string name, const struct stat& status) {
  return {std::move(name), static_cast<uint64_t>(status.st_size), status.st_mtime, concat(status.st_ino)};
}

}  // namespace

class DirectoryStorage::FileUpload : public Upload {
 public:
  explicit FileUpload(DirectoryStorage& storage)
      : storage_{storage},
        disk_{storage.disk_},
        unfinished_{disk_, storage.path_of(uploads_folder) + '/', storage.access_for_new_files()} {}

  void write(uint64_t offset, std::string_view bytes) override {
    disk_.write(unfinished_.file(), offset, bytes);
  }

  File reopen() const override {
    return File::duplicate(unfinished_.file().descriptor(), unfinished_.path());
  }

  bool publish(const std::string& name) override {
    make_ready(name);
    if (!disk_.rename_if_free(unfinished_.path(), storage_.path_of(name))) return false;
    finish(name);
    return true;
  }

  void replace(const std::string& name) override {
    make_ready(name);
    disk_.rename(unfinished_.path(), storage_.path_of(name));
    finish(name);
  }

  std::string storage_id() const override { return concat(published_.status().st_ino); }

 private:
  // The bytes must be durable before the name is, or a power cut could publish a torn object.
  void make_ready(const std::string& name) {
    disk_.sync(unfinished_.file());
    storage_.make_folder(parent_of(name));
  }

  void finish(const std::string& name) {
    published_ = unfinished_.keep(storage_.path_of(name));
    disk_.sync_directory(storage_.path_of(parent_of(name)));
  }

  DirectoryStorage& storage_;
  Disk& disk_;
  UnfinishedFile unfinished_;
  File published_;
};

/// Its name in the data directory is a symlink, so the store is whole at every step.
class DirectoryStorage::SpareUpload : public Upload {
 public:
  SpareUpload(DirectoryStorage& storage, const std::string& directory)
      : storage_{storage},
        disk_{storage.disk_},
        file_{disk_.create(join_path(resolved_path(directory), concat(spare_prefix, unfinished_name())),
                           storage.access_for_new_files())} {}
  ~SpareUpload() override {
    if (!published_) ::unlink(file_.name().c_str());
  }

  void write(uint64_t offset, std::string_view bytes) override { disk_.write(file_, offset, bytes); }

  File reopen() const override { return File::duplicate(file_.descriptor(), file_.name()); }

  bool publish(const std::string& name) override {
    disk_.sync(file_);
    disk_.sync_directory(directory_of(file_.name()));
    storage_.make_folder(parent_of(name));
    published_ = ::symlink(file_.name().c_str(), storage_.path_of(name).c_str()) == 0;
    if (const int code = errno; !published_ && code != EEXIST)
      throw IoError{"create", storage_.path_of(name), code};
    if (published_) disk_.sync_directory(storage_.path_of(parent_of(name)));
    return published_;
  }

  void replace(const std::string& name) override {
    throw IoError{"replace", storage_.path_of(name), ENOTSUP};
  }
  std::string storage_id() const override { return ""; }

 private:
  DirectoryStorage& storage_;
  Disk& disk_;
  File file_;
  bool published_ = false;
};

DirectoryStorage::DirectoryStorage(std::string root, const DirectoryOptions& options)
    : root_{std::move(root)},
      disk_{*options.disk},
      sharing_{options.sharing},
      reserve_{disk_, path_of(reserve_name), path_of(uploads_folder)},
      open_files_{std::min<size_t>(descriptor_limit() / 8, 1024)} {}

bool DirectoryStorage::claims_reach_all() const {
  return VolumeTraits::of(open_directory(root_)).is_local;
}

std::optional<Access> DirectoryStorage::access() const {
  return Access::of(path_of(store_info_name));
}

std::string DirectoryStorage::path_of(std::string_view name) const {
  return join_path(root_, name);
}

std::shared_ptr<const File> DirectoryStorage::open(const std::string& name) {
  if (auto cached = open_files_.find(name)) return cached;
  // O_NONBLOCK keeps a FIFO under this name from hanging the reader.
  std::optional<File> file = File::open_if_exists(path_of(name), O_RDONLY | O_NONBLOCK);
  if (!file) throw MissingError{describe(name), " is missing"};
  return open_files_.insert(name, std::move(*file), 1);
}

size_t DirectoryStorage::read(const std::string& name, uint64_t offset, char* into, size_t length) {
  try {
    return open(name)->read_at(offset, into, length);
  } catch (const IoError& error) {
    // NFS says this of an open file that another host has deleted.
    if (error.code == ESTALE) throw MissingError{describe(name), " is missing"};
    if (error.code == EIO) throw DamageError{error.what()};
    throw;
  }
}

void DirectoryStorage::prefetch(const std::string& name, uint64_t offset, uint64_t length) {
  try {
    ::posix_fadvise(open(name)->descriptor(), static_cast<off_t>(offset), static_cast<off_t>(length),
                    POSIX_FADV_WILLNEED);
  } catch (const MissingError&) {
    // The read will say so.
    return;
  }
}

std::optional<ObjectInfo> DirectoryStorage::find(const std::string& name) {
  const std::optional<struct stat> status = status_if_exists(path_of(name));
  if (!status) return std::nullopt;
  return object_info(name, *status);
}

void DirectoryStorage::scan(const std::string& folder, const std::function<void(ObjectInfo)>& visit) {
  for (std::vector<std::string> pending{""}; !pending.empty();) {
    const std::string below = std::move(pending.back());
    pending.pop_back();
    const std::optional<File> directory =
        File::open_if_exists(path_of(join_path(folder, below)), O_RDONLY | O_DIRECTORY);
    if (!directory) continue;
    read_directory(*directory, [&](const char* name, unsigned char) {
      const std::optional<struct stat> status = status_at_if_exists(*directory, name);
      if (status && S_ISDIR(status->st_mode)) {
        pending.push_back(join_path(below, name));
      } else {
        // A name that vanished is kept: whoever reads it finds it missing, and lists again.
        visit(status ? object_info(join_path(below, name), *status)
                     : ObjectInfo{join_path(below, name), 0, 0, ""});
      }
    });
  }
}

std::vector<std::string> DirectoryStorage::names_after(const std::string& folder, const std::string& name,
                                                       size_t /*enough*/) {
  std::vector<std::string> names;
  if (const std::optional<File> directory = File::open_if_exists(path_of(folder), O_RDONLY | O_DIRECTORY)) {
    read_directory(*directory, [&](const char* found, unsigned char) {
      if (found > name) names.emplace_back(found);
    });
  }
  return names;
}

void DirectoryStorage::visit_uploads(
    const std::function<void(const std::string&, const struct stat&)>& visit) const {
  const std::optional<File> folder = File::open_if_exists(path_of(uploads_folder), O_RDONLY | O_DIRECTORY);
  if (!folder) return;
  read_directory(*folder, [&](const char* name, unsigned char) {
    if (const auto status = status_at_if_exists(*folder, name)) visit(name, *status);
  });
}

// What a writer leaves that dies while it starts a store.
bool DirectoryStorage::is_own_beginning(const File& root, const std::string& name) const {
  const std::optional<struct stat> status = status_at_if_exists(root, name);
  // Another writer may have removed it since it was listed.
  if (!status) return true;
  if (name == lock_name) return S_ISREG(status->st_mode) && status->st_size == 0;
  bool is_own = name == uploads_folder && S_ISDIR(status->st_mode) && status_at_if_exists(root, lock_name);
  if (is_own)
    visit_uploads(
        [&](const std::string& upload, const struct stat&) { is_own &= is_unfinished_name(upload); });
  return is_own;
}

void DirectoryStorage::check_unused() {
  if (!status_if_exists(directory_of(root_))) throw IoError{"create", root_, ENOENT};
  if (!status_if_exists(root_)) return;
  const File root = open_directory(root_, O_RDONLY);
  bool has_other_use = false;
  read_directory(root, [&](const std::string& name, unsigned char) {
    has_other_use = has_other_use || (name != "lost+found" && !is_own_beginning(root, name));
  });
  const bool has_log = find(segments_folder) || find(checkpoints_folder);
  // Last, since another writer may start the store at any moment.
  if (find(store_info_name)) return;
  if (has_log) throw DamageError{root_, ": has a log but no ", store_info_name};
  if (has_other_use) throw Error{root_, ": is not empty, and is not the data location of a store"};
}

void DirectoryStorage::prepare() {
  disk_.make_directory(root_, Access{sharing_});
  check_unused();
  if (find(store_info_name)) return;
  const File root = open_directory(root_, O_RDONLY);
  // Somebody else's directory stays as it is. What is made in it is private all the same.
  if (root.status().st_uid == ::geteuid()) Access{sharing_}.grant(root);
  disk_.sync_directory(directory_of(root_));
}

Claims DirectoryStorage::start_writing() {
  const Access access = access_for_new_files();
  remove_abandoned(path_of(uploads_folder) + '/');
  disk_.make_directory(path_of(uploads_folder), access);
  // Not the lock file: NFS turns its flock into a lock on all of its bytes.
  return Claims{disk_.open_or_create(path_of(claims_name), access)};
}

std::unique_ptr<WriterLock> DirectoryStorage::lock(const Patience& patience) {
  auto lock = std::make_unique<FileLock>();
  lock->file = disk_.open_or_create(path_of(lock_name), access_for_new_files());
  lock_file(lock->file, patience, concat(root_, ": another writer holds the store"));

  return lock;
}

std::unique_ptr<Upload> DirectoryStorage::upload() {
  disk_.make_directory(path_of(uploads_folder), access_for_new_files());
  return std::make_unique<FileUpload>(*this);
}

std::unique_ptr<Upload> DirectoryStorage::upload_to_spare(const std::string& directory) {
  return std::make_unique<SpareUpload>(*this, directory);
}

std::string DirectoryStorage::spare_path_of(const std::string& name) const {
  std::error_code is_no_link;
  const std::string target = std::filesystem::read_symlink(path_of(name), is_no_link);
  const std::string_view last = name_of(target);
  return last.starts_with(spare_prefix) && is_unfinished_name(last.substr(spare_prefix.size())) ? target : "";
}

void DirectoryStorage::bring_home(const std::string& name) {
  const std::string spare_path = spare_path_of(name);
  const std::optional<File> spare =
      spare_path.empty() ? std::nullopt : File::open_if_exists(spare_path, O_RDONLY | O_NOFOLLOW);
  if (!spare) return;
  const std::unique_ptr<Upload> copy = upload();
  Buffer block;
  block.resize(MiB);
  for (uint64_t offset = 0, size = spare->size(); offset < size; offset += block.size())
    copy->write(offset, block.view(0, spare->read_at(offset, block.data(), block.size())));
  copy->replace(name);
  disk_.remove(spare_path);
  forget();
}

void DirectoryStorage::make_folder(std::string_view folder) {
  const std::lock_guard lock{mutex_};
  std::string reached;
  while (!folder.empty()) {
    const std::string parent = reached;
    reached = join_path(parent, take_name(folder));
    if (durable_folders_.contains(reached)) continue;
    // Synced even if it exists: whoever made it may have died before syncing.
    disk_.make_directory(path_of(reached), access_for_new_files());
    disk_.sync_directory(path_of(parent));
    durable_folders_.insert(reached);
  }
}

void DirectoryStorage::sync(const std::string& folder) {
  if (find(folder)) disk_.sync_directory(path_of(folder));
}

void DirectoryStorage::remove(const std::string& name) {
  const std::string spare_path = spare_path_of(name);
  disk_.remove(path_of(name));
  if (!spare_path.empty()) disk_.remove(spare_path);
  // An open descriptor would keep the space in use.
  forget();
}

}  // namespace sf
