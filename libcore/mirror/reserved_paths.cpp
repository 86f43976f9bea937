#include "mirror/reserved_paths.hpp"

#include "base/entry_path.hpp"
#include "io/file.hpp"
#include "pages/journal.hpp"

namespace sf {

ReservedPaths::ReservedPaths(Store& store, const std::string& directory, const std::string& state)
    : store_{store}, directory_{resolved_path(directory)}, state_{resolved_path(state)} {
  if (store.owns(directory)) throw Error{directory, ": is a part of the store, and cannot be its mirror"};
  // The store counts the states that lie beside its bundle as its own.
  const bool is_named_as_state = name_of(state_).contains(".mirror-");
  const std::optional<struct stat> status = status_if_exists(state_);
  const bool is_new = !status || status->st_size == 0;
  if (is_new && !is_named_as_state && store.owns(state_))
    throw Error{state, ": is a part of the store, and cannot be a mirror's state"};
  std::vector<std::string> places{state_, store.path(), store.is_remote() ? "" : store.storage().location()};
  std::erase(places, "");
  if (!directory_.ends_with('/')) directory_ += '/';
  for (const std::string& place : places) {
    if (const std::string path = resolved_path(place); path.starts_with(directory_))
      stems_.push_back(path.substr(directory_.size()));
  }
}

bool ReservedPaths::contains(std::string_view path) const {
  return std::ranges::any_of(stems_, [&](const std::string& stem) {
    if (!path.starts_with(stem)) return false;
    // What lies beneath a reserved name is reserved too.
    const std::string on_disk = concat(directory_, path.substr(0, path.find('/', stem.size())));
    return on_disk == state_ || on_disk == journal_path(state_) || store_.owns(on_disk);
  });
}

bool ReservedPaths::lie_beneath(std::string_view directory) const {
  return std::ranges::any_of(stems_, [&](const std::string& stem) { return is_beneath(stem, directory); });
}

}  // namespace sf
