#include "store/own_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/entry_path.hpp"
#include "bundle/catalog.hpp"
#include "format/names.hpp"
#include "store/other_bundles.hpp"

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
  stores_.push_back(store.id());
  for (const std::string& given :
       {store.path().empty() ? "" : store.address().bundle, bundle_beside(store).value_or("")}) {
    if (given.empty()) continue;
    const std::string bundle = follow(given);
    if (has_spool(bundle)) add_tree(spool_location(bundle));
    bundles_.push_back({bundle, identity_of(directory_of(bundle))});
  }
  if (store.is_remote()) return;
  // Any of these may have been moved to another disk, and left a symlink.
  for (const char* folder : {"", aggregates_folder, segments_folder, checkpoints_folder})
    add_tree(join_path(store.data_location(), folder));
}

void OwnFiles::add_linked_files(Store& store) {
  if (store.is_remote()) return;
  for (const AggregateInfo& aggregate : store.read(all_aggregates))
    add_tree(store.storage().describe(aggregate_name(aggregate.id)));
  const LogPieces pieces{store.storage()};
  for (const LogPiece& piece : pieces.all()) add_tree(store.storage().describe(piece.name()));
}

OwnFiles OwnFiles::of_origins(Store& store) {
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
    } else {
      files.add_tree(origin.location);
    }
  }
  return files;
}

bool OwnFiles::covers_path(std::string_view path) const {
  return std::ranges::any_of(bundles_,
                             [&](const Place& bundle) { return belongs_to_bundle(path, bundle.path); }) ||
         std::ranges::any_of(trees_, [&](const Place& tree) { return is_within(path, tree.path); }) ||
         std::ranges::contains(links_, path);
}

bool OwnFiles::covers(const KnownDirectory& directory, std::string_view name) const {
  std::string_view parent = directory.resolved;
  if (directory.volume.has_own_metadata) {
    if (std::ranges::contains(trees_, directory.identity, &Place::identity)) return true;
    const auto bundle = std::ranges::find(bundles_, directory.identity, &Place::identity);
    if (bundle != bundles_.end() && !parent_of(bundle->path).empty()) parent = parent_of(bundle->path);
  }
  thread_local std::string path;
  path = parent;
  if (name != ".") (parent.ends_with('/') ? path : path += '/') += name;
  return covers_path(path);
}

bool OwnFiles::is_bundle_of_store(const std::string& path) const {
  return std::ranges::any_of(stores_, [&](const StoreId& store) { return is_bundle_of(path, store); });
}

bool OwnFiles::lies_in_store(const std::string& directory) {
  if (judged_directories_.size() > 100'000) judged_directories_.clear();
  std::vector<std::string> unjudged;
  std::string above = directory;
  for (; !judged_directories_.contains(above) && above.find('/', 1) != std::string::npos;
       above = directory_of(above))
    unjudged.push_back(above);
  bool is_inside = judged_directories_.contains(above) && judged_directories_[above];
  if (!judged_directories_.contains(above)) unjudged.push_back(above);
  for (; !unjudged.empty(); unjudged.pop_back()) {
    const std::string& path = unjudged.back();
    const std::string spool = spool_location("");
    is_inside = is_inside ||
                (path.ends_with(spool) && is_bundle_of_store(path.substr(0, path.size() - spool.size()))) ||
                std::ranges::any_of(stores_, [&](const StoreId& store) { return holds_store(path, store); });
    judged_directories_[path] = is_inside;
  }
  return is_inside;
}

bool OwnFiles::recognises(const KnownDirectory& directory, std::string_view name) {
  if (covers(directory, name) || lies_in_store(directory.resolved)) return true;
  if (name.ends_with(".sfa") || name.ends_with(".sfl")) {
    // Both kinds have the store's id after eight bytes of magic.
    const File file{
        ::open(join_path(directory.resolved, name).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC),
        ""};
    StoreId id{};
    if (file && ::pread(file.descriptor(), id.data(), id.size(), 8) > 0 && std::ranges::contains(stores_, id))
      return true;
  }
  return std::ranges::any_of(bundles_, [&](const Place& bundle) {
    const std::string_view bundle_name = name_of(bundle.path);
    return name.starts_with(bundle_name) && belongs_to_bundle(name, bundle_name) &&
           is_bundle_of_store(join_path(directory.resolved, bundle_name));
  });
}

std::vector<uint64_t> devices_of_mounts(const Store& store) {
  std::vector<uint64_t> devices;
  for (const MountedVolume& volume : mounted_volumes()) {
    if (struct stat status{}; volume.type == "fuse.sftools" &&
                              (volume.source == store.name() || is_bundle_of(volume.source, store.id()) ||
                               holds_store(volume.source, store.id())) &&
                              ::stat(volume.directory.c_str(), &status) == 0)
      devices.push_back(status.st_dev);
  }
  return devices;
}

}  // namespace sf
