#include "bundle/file_layer.hpp"

#include <pthread.h>
#include <sqlite3.h>

#include <utility>

namespace sf {

struct FileLayer::State : sqlite3_vfs {
  sqlite3_vfs* system;
  Disk* disk;
  SharedFile* shared;
  std::string name;
  std::exception_ptr failure;

  /// Runs a step that may throw, for a caller that is C.
  template <class Step>
  int guarded(int code_of_failure, Step step) noexcept {
    try {
      return step();
    } catch (const Error&) {
      failure = std::current_exception();
      return code_of_failure;
    } catch (...) {
      return SQLITE_IOERR_NOMEM;
    }
  }
};

namespace {

void with_static_mutexes(void (*step)(sqlite3_mutex*)) {
  for (const int kind : {SQLITE_MUTEX_STATIC_MAIN, SQLITE_MUTEX_STATIC_VFS1, SQLITE_MUTEX_STATIC_PRNG,
                         SQLITE_MUTEX_STATIC_MEM})
    step(sqlite3_mutex_alloc(kind));
}

void configure_library() {
  [[maybe_unused]] static const bool configured = [] {
    // The allocation statistics take a global lock, and memory that is set aside at once costs a short run
    // page faults.
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    sqlite3_config(SQLITE_CONFIG_PAGECACHE, nullptr, 0, 0);
    // A child of fork() must not find one of SQLite's own mutexes held by a thread that it lacks.
    ::pthread_atfork([] { with_static_mutexes(sqlite3_mutex_enter); },
                     [] { with_static_mutexes(sqlite3_mutex_leave); },
                     [] { with_static_mutexes(sqlite3_mutex_leave); });
    return true;
  }();
}

/// The system's own file follows it in memory.
struct LayeredFile : sqlite3_file {
  FileLayer::State* layer;
  /// Null for a temporary file.
  const char* path;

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

    const int result = pass_on<Method, int>(file, arguments...);
    if (result == SQLITE_OK) return result;
    const int cause = result == SQLITE_FULL ? ENOSPC : errno;
    throw IoError{Step == Disk::Step::sync ? "sync" : "write", layered.name(), cause};
  });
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

using Methods = sqlite3_io_methods;
constexpr Methods layered_methods{
    .iVersion = 3,
    .xClose = pass_on<&Methods::xClose>,
    .xRead = pass_on<&Methods::xRead>,
    .xWrite = change_file<&Methods::xWrite, Disk::Step::write, SQLITE_IOERR_WRITE>,
    .xTruncate = change_file<&Methods::xTruncate, Disk::Step::write, SQLITE_IOERR_TRUNCATE>,
    .xSync = change_file<&Methods::xSync, Disk::Step::sync, SQLITE_IOERR_FSYNC>,
    .xFileSize = pass_on<&Methods::xFileSize>,
    .xLock = lock_database,
    .xUnlock = pass_on<&Methods::xUnlock>,
    .xCheckReservedLock = pass_on<&Methods::xCheckReservedLock>,
    .xFileControl = pass_on<&Methods::xFileControl>,
    .xSectorSize = pass_on<&Methods::xSectorSize>,
    .xDeviceCharacteristics = pass_on<&Methods::xDeviceCharacteristics>,
    .xShmMap = pass_on<&Methods::xShmMap>,
    .xShmLock = pass_on<&Methods::xShmLock>,
    .xShmBarrier = pass_on<&Methods::xShmBarrier>,
    .xShmUnmap = pass_on<&Methods::xShmUnmap>,
    .xFetch = pass_on<&Methods::xFetch>,
    .xUnfetch = pass_on<&Methods::xUnfetch>};

template <int CodeOfFailure, class Step>
int with_shared(sqlite3_file* file, Step step) {
  FileLayer::State& layer = *LayeredFile::of(file).layer;
  return layer.guarded(CodeOfFailure, [&] {
    step(*layer.shared);
    return SQLITE_OK;
  });
}

template <class... Arguments>
int do_nothing(sqlite3_file* /*file*/, Arguments... /*arguments*/) {
  return SQLITE_OK;
}

int read_shared(sqlite3_file* file, void* into, int length, sqlite3_int64 offset) {
  return with_shared<SQLITE_IOERR_READ>(
      file, [&](SharedFile& shared) { shared.read(offset, static_cast<char*>(into), length); });
}

int write_shared(sqlite3_file* file, const void* bytes, int length, sqlite3_int64 offset) {
  return with_shared<SQLITE_IOERR_WRITE>(file, [&](SharedFile& shared) {
    shared.write(offset, {static_cast<const char*>(bytes), static_cast<size_t>(length)});
  });
}

int truncate_shared(sqlite3_file* file, sqlite3_int64 size) {
  return with_shared<SQLITE_IOERR_TRUNCATE>(file, [&](SharedFile& shared) { shared.truncate(size); });
}

int size_of_shared(sqlite3_file* file, sqlite3_int64* size) {
  return with_shared<SQLITE_IOERR_FSTAT>(
      file, [&](SharedFile& shared) { *size = static_cast<sqlite3_int64>(shared.size()); });
}

int lock_shared(sqlite3_file* file, int /*level*/) {
  return with_shared<SQLITE_IOERR_LOCK>(file, [](SharedFile& shared) {
    if (!shared.is_in_scope())
      throw Error{shared.path(), ": was used outside a scope, which is a fault of sftools"};
  });
}

int fetch_shared(sqlite3_file* file, sqlite3_int64 offset, int length, void** page) {
  return with_shared<SQLITE_IOERR_MMAP>(
      file, [&](SharedFile& shared) { *page = const_cast<char*>(shared.map(offset, length)); });
}

constexpr Methods shared_methods{.iVersion = 3,
                                 .xClose = do_nothing,
                                 .xRead = read_shared,
                                 .xWrite = write_shared,
                                 .xTruncate = truncate_shared,
                                 .xSync = do_nothing,
                                 .xFileSize = size_of_shared,
                                 .xLock = lock_shared,
                                 .xUnlock = do_nothing,
                                 .xCheckReservedLock = do_nothing,
                                 .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
                                 .xSectorSize = [](sqlite3_file*) { return 512; },
                                 .xDeviceCharacteristics = [](sqlite3_file*) { return 0; },
                                 .xFetch = fetch_shared,
                                 .xUnfetch = do_nothing};

int open_file(sqlite3_vfs* vfs, const char* path, sqlite3_file* file, int flags, int* flags_used) {
  auto& layer = *static_cast<FileLayer::State*>(vfs);
  LayeredFile& layered = *new (file) LayeredFile{{}, &layer, path};
  if (layer.shared != nullptr && (flags & SQLITE_OPEN_MAIN_DB) != 0) {
    layered.pMethods = &shared_methods;
    if (flags_used != nullptr) *flags_used = flags;
    return SQLITE_OK;
  }
  return layer.guarded(SQLITE_CANTOPEN, [&] {
    const bool creates = (flags & SQLITE_OPEN_CREATE) != 0;
    // SQLite would give it this user's group, which keeps others from playing it back after a crash.
    if (creates && (flags & SQLITE_OPEN_MAIN_JOURNAL) != 0 && !status_if_exists(path))
      layer.disk->create(path, Access::of(sqlite3_filename_database(path)).value_or(Access{}));
    const int result = layer.system->xOpen(layer.system, path, layered.system_file(), flags, flags_used);
    const int cause = errno;
    if (layered.system_file()->pMethods != nullptr) layered.pMethods = &layered_methods;
    if (result != SQLITE_OK && creates) throw IoError{"create", layered.name(), cause};
    return result;
  });
}

int find_no_file(sqlite3_vfs* /*vfs*/, const char* /*path*/, int /*flags*/, int* is_there) {
  *is_there = 0;
  return SQLITE_OK;
}

int keep_path(sqlite3_vfs* /*vfs*/, const char* path, int size, char* full_path) {
  sqlite3_snprintf(size, full_path, "%s", path);
  return SQLITE_OK;
}

int delete_file(sqlite3_vfs* vfs, const char* path, int syncs_directory) {
  auto& layer = *static_cast<FileLayer::State*>(vfs);
  return layer.guarded(SQLITE_IOERR_DELETE, [&] {
    layer.disk->remove(path);
    if (syncs_directory != 0) layer.disk->sync_directory(directory_of(path));
    return SQLITE_OK;
  });
}

}  // namespace

FileLayer::FileLayer(Disk& disk, SharedFile* shared) {
  configure_library();
  sqlite3_vfs* system = sqlite3_vfs_find(nullptr);
  if (system == nullptr) throw std::bad_alloc{};
  state_ = std::make_unique<State>(State{*system, system, &disk, shared});
  state_->name = concat("sftools-", reinterpret_cast<uintptr_t>(state_.get()));
  state_->zName = state_->name.c_str();
  state_->szOsFile += sizeof(LayeredFile);
  state_->xOpen = open_file;
  state_->xDelete = delete_file;
  if (shared != nullptr) {
    state_->xAccess = find_no_file;
    state_->xFullPathname = keep_path;
  }
  sqlite3_vfs_register(state_.get(), 0);
}

FileLayer::~FileLayer() {
  sqlite3_vfs_unregister(state_.get());
}

const char* FileLayer::name() const {
  return state_->zName;
}

std::exception_ptr FileLayer::take_failure() {
  return std::exchange(state_->failure, nullptr);
}

}  // namespace sf
