#include "bundle/file_layer.hpp"

#include <sqlite3.h>

#include <utility>

namespace sf {

struct FileLayer::State : sqlite3_vfs {
  sqlite3_vfs* system;
  Disk* disk;
  std::string name;
  sqlite3_file* database = nullptr;
  std::optional<IoError> failure;

  bool database_has_moved() const {
    int moved = 0;
    if (database != nullptr) database->pMethods->xFileControl(database, SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved != 0;
  }

  /// Runs a step that may throw, for a caller that is C.
  template <class Step>
  int guarded(int code_of_failure, Step step) noexcept {
    try {
      return step();
    } catch (const IoError& error) {
      failure = error;
      return code_of_failure;
    } catch (...) {
      return SQLITE_IOERR_NOMEM;
    }
  }
};

namespace {

void configure_library() {
  [[maybe_unused]] static const bool configured = [] {
    // The allocation statistics take a global lock, and memory that is set aside at once costs a short run
    // page faults.
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3_config(SQLITE_CONFIG_PAGECACHE, nullptr, 0, 0);
    return true;
  }();
}

/// The system's own file follows it in memory.
struct LayeredFile : sqlite3_file {
  FileLayer::State* layer;
  /// Null for a temporary file.
  const char* path;
  bool is_new_journal;

  static LayeredFile& of(sqlite3_file* file) { return *static_cast<LayeredFile*>(file); }
  sqlite3_file* system_file() { return reinterpret_cast<sqlite3_file*>(this + 1); }
  std::string name() const {
    return path != nullptr ? path : concat("temporary file in ", temporary_directory());
  }
};

template <auto Method, class Result, class... Arguments>
Result pass_on(sqlite3_file* file, Arguments... arguments) {
  sqlite3_file* system_file = LayeredFile::of(file).system_file();
  return (system_file->pMethods->*Method)(system_file, arguments...);
}

template <auto Method, Disk::Step Step, int CodeOfFailure, class... Arguments>
int change_file(sqlite3_file* file, Arguments... arguments) {
  LayeredFile& layered = LayeredFile::of(file);
  return layered.layer->guarded(CodeOfFailure, [&] {
    if (layered.path != nullptr) layered.layer->disk->before(Step, layered.path);
    // The first sync of a journal takes in its directory.
    if (Step == Disk::Step::sync && std::exchange(layered.is_new_journal, false))
      layered.layer->disk->before(Disk::Step::sync_directory, directory_of(layered.path));
    const int result = pass_on<Method, int>(file, arguments...);
    if (result == SQLITE_OK) return result;
    const int cause = result == SQLITE_FULL ? ENOSPC : errno;
    throw IoError{Step == Disk::Step::sync ? "sync" : "write", layered.name(), cause};
  });
}

// SQLite plays back and deletes a journal whose database nobody has reserved. If the path now names another
// file, the journal is that file's, so it is declared to be in use.
int check_reserved_lock(sqlite3_file* file, int* is_reserved) {
  *is_reserved = static_cast<int>(LayeredFile::of(file).layer->database_has_moved());
  return *is_reserved != 0 ? SQLITE_OK
                           : pass_on<&sqlite3_io_methods::xCheckReservedLock, int>(file, is_reserved);
}

// SQLite takes a lock that cannot be had at all, as on NFS without its lock daemon, for one that is busy.
int lock_database(sqlite3_file* file, int level) {
  LayeredFile& layered = LayeredFile::of(file);
  return layered.layer->guarded(SQLITE_IOERR_LOCK, [&] {
    errno = 0;
    const int result = pass_on<&sqlite3_io_methods::xLock, int>(file, level);
    if (result != SQLITE_OK && errno == ENOLCK) throw IoError{"lock", layered.name(), ENOLCK};
    return result;
  });
}

int close_file(sqlite3_file* file) {
  LayeredFile& layered = LayeredFile::of(file);
  if (layered.layer->database == layered.system_file()) layered.layer->database = nullptr;
  return pass_on<&sqlite3_io_methods::xClose, int>(file);
}

using Methods = sqlite3_io_methods;
constexpr Methods layered_methods{
    .iVersion = 3,
    .xClose = close_file,
    .xRead = pass_on<&Methods::xRead>,
    .xWrite = change_file<&Methods::xWrite, Disk::Step::write, SQLITE_IOERR_WRITE>,
    .xTruncate = change_file<&Methods::xTruncate, Disk::Step::write, SQLITE_IOERR_TRUNCATE>,
    .xSync = change_file<&Methods::xSync, Disk::Step::sync, SQLITE_IOERR_FSYNC>,
    .xFileSize = pass_on<&Methods::xFileSize>,
    .xLock = lock_database,
    .xUnlock = pass_on<&Methods::xUnlock>,
    .xCheckReservedLock = check_reserved_lock,
    .xFileControl = pass_on<&Methods::xFileControl>,
    .xSectorSize = pass_on<&Methods::xSectorSize>,
    .xDeviceCharacteristics = pass_on<&Methods::xDeviceCharacteristics>,
    .xShmMap = pass_on<&Methods::xShmMap>,
    .xShmLock = pass_on<&Methods::xShmLock>,
    .xShmBarrier = pass_on<&Methods::xShmBarrier>,
    .xShmUnmap = pass_on<&Methods::xShmUnmap>,
    .xFetch = pass_on<&Methods::xFetch>,
    .xUnfetch = pass_on<&Methods::xUnfetch>};

int open_file(sqlite3_vfs* vfs, const char* path, sqlite3_file* file, int flags, int* flags_used) {
  auto& layer = *static_cast<FileLayer::State*>(vfs);
  const bool creates = (flags & SQLITE_OPEN_CREATE) != 0;
  LayeredFile& layered =
      *new (file) LayeredFile{{}, &layer, path, creates && (flags & SQLITE_OPEN_MAIN_JOURNAL) != 0};
  return layer.guarded(SQLITE_CANTOPEN, [&] {
    // SQLite would give it this user's group, which keeps others from playing it back after a crash.
    if (layered.is_new_journal && !status_if_exists(path))
      layer.disk->create(path, Access::of(sqlite3_filename_database(path)).value_or(Access{}));
    const int result = layer.system->xOpen(layer.system, path, layered.system_file(), flags, flags_used);
    const int cause = errno;
    if (layered.system_file()->pMethods != nullptr) layered.pMethods = &layered_methods;
    if (result != SQLITE_OK && creates) throw IoError{"create", layered.name(), cause};
    if (result == SQLITE_OK && (flags & SQLITE_OPEN_MAIN_DB) != 0) layer.database = layered.system_file();
    return result;
  });
}

int delete_file(sqlite3_vfs* vfs, const char* path, int syncs_directory) {
  auto& layer = *static_cast<FileLayer::State*>(vfs);
  return layer.guarded(SQLITE_IOERR_DELETE, [&] {
    if (layer.database_has_moved()) throw IoError{"remove", path, ESTALE};
    layer.disk->remove(path);
    if (syncs_directory != 0) layer.disk->sync_directory(directory_of(path));
    return SQLITE_OK;
  });
}

}  // namespace

FileLayer::FileLayer(Disk& disk) {
  configure_library();
  sqlite3_vfs* system = sqlite3_vfs_find(nullptr);
  if (system == nullptr) throw std::bad_alloc{};
  state_ = std::make_unique<State>(State{*system, system, &disk});
  state_->name = concat("sftools-", reinterpret_cast<uintptr_t>(state_.get()));
  state_->zName = state_->name.c_str();
  state_->szOsFile += sizeof(LayeredFile);
  state_->xOpen = open_file;
  state_->xDelete = delete_file;
  sqlite3_vfs_register(state_.get(), 0);
}

FileLayer::~FileLayer() {
  sqlite3_vfs_unregister(state_.get());
}

const char* FileLayer::name() const {
  return state_->zName;
}

std::optional<IoError> FileLayer::take_failure() {
  return std::exchange(state_->failure, std::nullopt);
}

}  // namespace sf
