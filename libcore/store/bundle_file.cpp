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

constexpr std::string_view mirror_suffix = ".mirror-";

}  // namespace

std::string mirror_state_location(const std::string& bundle, const std::string& directory) {
  return concat(bundle, mirror_suffix, to_hex(bytes_of(hash64(directory))));
}

bool has_spool(const std::string& bundle) {
  return ::access(join_path(spool_location(bundle), spool_mark_name).c_str(), F_OK) == 0;
}

NewBundle::NewBundle(std::string path, const StoreInfo& store, const std::string& data_location,
                     const Access& access, const SharedFile::Options& options)
    : options_{options}, disk_{*options.disk}, path_{std::move(path)} {
  create(access);
  bundle_ = Bundle::create(temporary_->path(), store.id, data_location, store.format, disk_);
}

NewBundle::NewBundle(Bundle& original, const SharedFile::Options& options)
    : options_{options}, disk_{*options.disk}, path_{original.path()} {
  create(Access::of(path_).value_or(Access{}));
  original.copy_to(temporary_->file());
  bundle_ = Bundle::open_unpublished(temporary_->path(), original.format(), disk_);
}

void NewBundle::create(const Access& access) {
  try {
    remove_abandoned(unfinished_database_prefix(path_));
    temporary_.emplace(disk_, unfinished_database_prefix(path_), access);
  } catch (const IoError& error) {
    throw IoError{"create", path_, error.code};
  }
}

void NewBundle::finish() {
  bundle_.reset();
  disk_.sync(temporary_->file());
}

bool NewBundle::install() {
  finish();
  // SQLite would play the journal of a lost bundle back into this one.
  if (const auto journal = File::open_if_exists(concat(path_, journal_suffix), O_RDONLY);
      journal && !status_if_exists(path_)) {
    if (!Journal::is_journal(*journal))
      throw Error{journal->name(), ": is in the way, since the bundle needs this name for its journal"};
    disk_.remove(journal->name());
  }
  const bool is_installed = disk_.rename_if_free(temporary_->path(), path_);
  disk_.sync_directory(directory_of(path_));
  return is_installed;
}

void NewBundle::replace(const std::function<void()>& bring_up_to_date) {
  // Both files have one name for their journals, so nobody may be in the middle of changing the old one.
  std::optional<SharedFile> old;
  try {
    if (::access(path_.c_str(), R_OK | W_OK) == 0) old.emplace(path_, options_).begin_writing();
  } catch (const DamageError&) {
    // Nobody can be changing a bundle that cannot be read.
    old.reset();
  }
  bring_up_to_date();
  finish();
  disk_.remove(concat(path_, journal_suffix));
  disk_.remove(spare_journal_path(path_));
  disk_.sync_directory(directory_of(path_));
  disk_.rename(temporary_->path(), path_);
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
  if (const std::string start = unfinished_database_prefix(""); suffix.starts_with(start))
    return is_unfinished_name(suffix.substr(start.size()));
  if (suffix == spare_journal_path("")) return true;
  if (suffix.ends_with(journal_suffix)) suffix.remove_suffix(journal_suffix.size());
  if (suffix.starts_with(mirror_suffix))
    return is_hex(suffix.substr(mirror_suffix.size()), 2 * sizeof(uint64_t));
  return suffix.empty() || suffix == bundle_reserve_location("") ||
         (suffix == spool_location("") && has_spool(std::string{bundle}));
}

}  // namespace sf
