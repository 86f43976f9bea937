#include "store/bundle_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/entry_path.hpp"
#include "io/directory.hpp"
#include "io/metadata.hpp"
#include "io/unfinished.hpp"

namespace sf {
namespace {

constexpr std::string_view journal_suffix = "-journal";
constexpr std::string_view unfinished_suffix = "-unfinished-";
constexpr std::string_view mirror_suffix = ".mirror-";

/// Locks a byte that SQLite does not use, until the file is closed. Returns false if another process has it.
bool mark_in_use(const File& file) {
  flock first_byte{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1};
  return ::fcntl(file.descriptor(), F_OFD_SETLK, &first_byte) == 0 || (errno != EAGAIN && errno != EACCES);
}

bool is_journal(const File& file) {
  constexpr std::string_view magic = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7";
  std::string start(magic.size(), '\0');
  file.read_at(0, start.data(), start.size());
  return start == magic || start.find_first_not_of('\0') == std::string::npos;
}

}  // namespace

std::string mirror_state_location(const std::string& bundle, const std::string& directory) {
  return concat(bundle, mirror_suffix, to_hex(bytes_of(hash64(directory))));
}

bool has_spool(const std::string& bundle) {
  return ::access(join_path(spool_location(bundle), spool_mark_name).c_str(), F_OK) == 0;
}

NewBundle::NewBundle(std::string path, const StoreInfo& store, const std::string& data_location,
                     const Access& access, Disk& disk)
    : disk_{disk}, path_{std::move(path)} {
  remove_abandoned();
  create(access);
  try {
    bundle_ = Bundle::create(temporary_.name(), store.id, data_location, store.format, disk_);
  } catch (...) {
    ::unlink(temporary_.name().c_str());
    throw;
  }
}

NewBundle::~NewBundle() {
  ::unlink(temporary_.name().c_str());
}

void NewBundle::remove_abandoned() {
  const File directory = open_directory(directory_of(path_), O_RDONLY);
  const std::string prefix = concat(name_of(path_), unfinished_suffix);
  read_directory(directory, [&](const char* name, unsigned char) {
    if (!std::string_view{name}.starts_with(prefix)) return;
    const File other{::openat(directory.descriptor(), name, O_RDWR | O_NOFOLLOW | O_CLOEXEC), name};
    if (other && mark_in_use(other) && is_abandoned(name + prefix.size(), other.status(), true))
      ::unlinkat(directory.descriptor(), name, 0);
  });
}

void NewBundle::create(const Access& access) {
  try {
    // Until it is marked, another process may take it for abandoned.
    do {
      temporary_ = disk_.create(concat(path_, unfinished_suffix, unfinished_name()), access);
    } while (!mark_in_use(temporary_) || !status_if_exists(temporary_.name()));
  } catch (const IoError& error) {
    throw IoError{"create", path_, error.code};
  }
}

void NewBundle::finish() {
  bundle_.reset();
  disk_.sync(temporary_);
}

void NewBundle::install() {
  finish();
  // SQLite would play the journal of a lost bundle back into this one.
  if (const auto journal = File::open_if_exists(concat(path_, journal_suffix), O_RDONLY);
      journal && !status_if_exists(path_)) {
    if (!is_journal(*journal))
      throw Error{journal->name(), ": is in the way, since the bundle needs this name for its journal"};
    disk_.remove(journal->name());
  }
  disk_.rename_if_free(temporary_.name(), path_);
  disk_.sync_directory(directory_of(path_));
}

void NewBundle::replace() {
  finish();
  // Both files have one name for their journals, so nobody may be in the middle of changing the old one.
  std::unique_ptr<Bundle> old;
  std::optional<Bundle::Writing> undisturbed;
  try {
    if (status_if_exists(path_)) undisturbed.emplace(*(old = Bundle::open(path_, disk_)));
  } catch (const DamageError&) {
    // Nobody can be changing a bundle that cannot be read.
    old.reset();
  } catch (const DatabaseError&) {
    old.reset();
  }
  disk_.remove(concat(path_, journal_suffix));
  disk_.sync_directory(directory_of(path_));
  disk_.rename(temporary_.name(), path_);
  disk_.sync_directory(directory_of(path_));
}

bool is_bundle_of(const std::string& path, const StoreId& store) {
  try {
    const std::optional<struct stat> status = status_if_exists(path);
    return status && S_ISREG(status->st_mode) && Bundle::open(path)->state().store == store;
  } catch (const Error&) {
    return false;
  }
}

bool belongs_to_bundle(std::string_view path, std::string_view bundle) {
  if (!path.starts_with(bundle)) return false;
  std::string_view suffix = path.substr(bundle.size());
  if (suffix.starts_with(unfinished_suffix))
    return is_unfinished_name(suffix.substr(unfinished_suffix.size()));
  if (suffix.ends_with(journal_suffix)) suffix.remove_suffix(journal_suffix.size());
  if (suffix.starts_with(mirror_suffix))
    return is_hex(suffix.substr(mirror_suffix.size()), 2 * sizeof(uint64_t));
  return suffix.empty() || suffix == bundle_reserve_location("") ||
         (suffix == spool_location("") && has_spool(std::string{bundle}));
}

}  // namespace sf
