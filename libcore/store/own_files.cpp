#include "store/own_files.hpp"

#include <algorithm>
#include <filesystem>

#include "base/entry_path.hpp"
#include "bundle/catalog.hpp"
#include "format/names.hpp"
#include "store/bundle_file.hpp"

namespace sf {
namespace {

std::optional<FileIdentity> identity_of(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional{FileIdentity::of(status)} : std::nullopt;
}

}  // namespace

std::string OwnFiles::follow(const std::string& path) {
  constexpr int most_links = 40;
  std::string reached = path.starts_with('/') ? "/" : resolved_path(".");
  std::string way = path;
  std::string_view rest = way;
  for (int links = 0; !rest.empty();) {
    const std::string_view name = take_name(rest);
    if (name == "..") reached = directory_of(reached);
    if (!is_valid_name(name)) continue;
    const std::string next = join_path(reached, name);
    std::error_code is_no_link;
    const std::string target = std::filesystem::read_symlink(next, is_no_link);
    if (is_no_link || ++links > most_links) {
      reached = next;
      continue;
    }
    links_.push_back(next);
    if (target.starts_with('/')) reached = "/";
    rest = way = concat(target, '/', rest);
  }
  return reached;
}

void OwnFiles::add_tree(const std::string& path) {
  std::string tree = follow(path);
  if (!covers_path(tree)) trees_.push_back({tree, identity_of(tree)});
}

void OwnFiles::add_store(const Store& store) {
  if (!store.path().empty()) {
    const std::string bundle = follow(store.address().bundle);
    if (has_spool(bundle)) add_tree(spool_location(bundle));
    bundles_.push_back({bundle, identity_of(directory_of(bundle))});
  }
  if (store.is_remote()) return;
  // Any of these may have been moved to another disk, and left a symlink.
  for (const char* folder : {"", aggregates_folder, segments_folder, checkpoints_folder})
    add_tree(join_path(store.data_location(), folder));
}

OwnFiles OwnFiles::of_origins(Store& store, Origins which) {
  OwnFiles files;
  for (const Origin& origin : store.read(origins_in_use)) {
    struct stat status{};
    if (is_url(origin.location) || ::stat(origin.location.c_str(), &status) != 0) continue;
    if (!S_ISDIR(status.st_mode)) {
      try {
        files.add_store(Store{{.bundle = origin.location}});
      } catch (const Error&) {
        files.add_tree(origin.location);
      }
    } else if (which == Origins::all || identity_of(join_path(origin.location, store_info_name))) {
      files.add_tree(origin.location);
    }
  }
  return files;
}

bool OwnFiles::covers_path(std::string_view path) const {
  return std::ranges::any_of(bundles_,
                             [&](const Place& bundle) { return belongs_to_bundle(path, bundle.path); }) ||
         std::ranges::any_of(trees_, [&](const Place& tree) { return is_within(path, tree.path); }) ||
         std::ranges::count(links_, path) > 0;
}

bool OwnFiles::covers(const KnownDirectory& directory, std::string_view name) const {
  std::string_view parent = directory.resolved;
  if (directory.volume.has_own_metadata) {
    if (std::ranges::count(trees_, directory.identity, &Place::identity) > 0) return true;
    const auto bundle = std::ranges::find(bundles_, directory.identity, &Place::identity);
    if (bundle != bundles_.end() && !parent_of(bundle->path).empty()) parent = parent_of(bundle->path);
  }
  thread_local std::string path;
  path = parent;
  if (name != ".") (parent.ends_with('/') ? path : path += '/') += name;
  return covers_path(path);
}

}  // namespace sf
