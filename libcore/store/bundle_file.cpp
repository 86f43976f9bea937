#include "store/bundle_file.hpp"

#include <unistd.h>

#include "base/entry_path.hpp"
#include "io/disk.hpp"

namespace sf {
namespace {

constexpr std::string_view journal_suffix = "-journal";
constexpr std::string_view unfinished_suffix = "-unfinished-";

constexpr std::string_view mirror_suffix = ".mirror-";

}  // namespace

std::string mirror_state_location(const std::string& bundle, const std::string& directory) {
  return concat(bundle, mirror_suffix, to_hex(bytes_of(hash64(directory))));
}

NewBundle::NewBundle(std::string path, const StoreId& store, const std::string& data_location, Disk& disk)
    : disk_{disk},
      path_{std::move(path)},
      temporary_{concat(path_, unfinished_suffix, to_hex(bytes_of(random_number())))} {
  try {
    disk_.create(temporary_);
    bundle_ = Bundle::create(temporary_, store, data_location, disk_);
  } catch (const IoError& error) {
    throw IoError{"create", path_, error.code};
  } catch (...) {
    ::unlink(temporary_.c_str());
    throw;
  }
}

NewBundle::~NewBundle() {
  ::unlink(temporary_.c_str());
}

void NewBundle::finish() {
  bundle_.reset();
  disk_.sync(File::open(temporary_, O_RDONLY));
}

void NewBundle::install() {
  finish();

  // SQLite would play the journal of a lost bundle back into this one.
  if (const std::string journal = concat(path_, journal_suffix);
      status_if_exists(journal) && !status_if_exists(path_)) {
    disk_.remove(journal);
  }
  disk_.rename_if_free(temporary_, path_);
  disk_.sync_directory(directory_of(path_));
}

void NewBundle::replace() {
  finish();

  if (const auto old = status_if_exists(path_)) {
    ::chmod(temporary_.c_str(), old->st_mode & 07777);
    [[maybe_unused]] const int only_root_may = ::chown(temporary_.c_str(), old->st_uid, old->st_gid);
  }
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
  disk_.rename(temporary_, path_);
  disk_.sync_directory(directory_of(path_));
}

bool belongs_to_bundle(std::string_view name, std::string_view bundle_name) {
  if (!name.starts_with(bundle_name)) return false;
  const std::string_view suffix = name.substr(bundle_name.size());
  return suffix.empty() || suffix == journal_suffix || suffix.starts_with(unfinished_suffix) ||
         suffix.starts_with(mirror_suffix) || suffix == spool_location("");
}

}  // namespace sf
