#include "pack/file_intake.hpp"

#include <mntent.h>

#include "store/bundle_file.hpp"

namespace sf {
namespace {

std::optional<FileIdentity> identity_of(const std::string& path) {
  const std::optional<struct stat> status = status_if_exists(path);
  return status ? std::optional{FileIdentity::of(*status)} : std::nullopt;
}

/// The devices under which the bundle is mounted.
std::vector<uint64_t> mounts_of(const std::string& bundle) {
  std::vector<uint64_t> devices;
  const std::unique_ptr<FILE, int (*)(FILE*)> table{::setmntent("/proc/self/mounts", "re"), ::endmntent};
  while (const mntent* mount = table ? ::getmntent(table.get()) : nullptr) {
    struct stat status{};
    if (std::string_view{mount->mnt_type} == "fuse.sftools" && mount->mnt_fsname == bundle &&
        ::stat(mount->mnt_dir, &status) == 0)
      devices.push_back(status.st_dev);
  }
  return devices;
}

}  // namespace

SplitName SplitName::of(std::string_view source) {
  size_t start = source.starts_with('/') ? 1 : 0;
  for (std::string_view rest = source; !rest.empty();) {
    if (take_name(rest) == "..") start = source.size() - rest.size();
  }
  return {source.substr(0, start), source.substr(start)};
}

FileIntake::FileIntake(Store& store, Intake& intake)
    : intake_{intake},
      request_{intake.request()},
      bundle_name_{name_of(store.path())},
      bundle_{identity_of(store.path()).value_or(FileIdentity{})},
      bundle_directory_{identity_of(directory_of(store.path())).value_or(FileIdentity{})},
      old_enough_{Timestamp::now().minus(request_.min_age_seconds)},
      queue_{intake.pool(), StatQueue::Depth::status, [this](StatQueue::Item& item) { compare(item); }} {
  if (store.path().empty()) return;
  if (request_.remove_source) own_mounts_ = mounts_of(resolved_path(store.path()));
  own_trees_.push_back(resolved_path(spool_location(store.path())));
  if (store.is_remote()) return;
  data_directory_ = identity_of(store.storage().location());
  own_trees_.push_back(resolved_path(store.storage().location()));
}

std::string FileIntake::on_disk(const std::string& given) const {
  if (given.empty()) throw PathError{"a path cannot be empty"};
  // "." must follow a symlink that -C names, as changing into it would.
  if (!request_.directory.empty() && (given == "." || given == "./"))
    return request_.directory.ends_with('/') ? request_.directory : request_.directory + '/';
  const std::string path = given.starts_with('/') ? given : join_path(request_.directory, given);
  return name_of(path) == "." || name_of(path) == ".." ? path + '/' : path;
}

std::string FileIntake::path_in_store(const std::string& given) const {
  std::string path =
      join_path(request_.prefix.str(), EntryPath::parse(concat("./", SplitName::of(given).kept)).str());
  check_path_length(path);
  return path;
}

std::optional<SourceName> FileIntake::locate(const std::string& path) {
  const std::string parent = path.ends_with('/') ? path : directory_of(path);
  auto known = directories_.find(parent);
  if (known == directories_.end()) {
    std::shared_ptr<const KnownDirectory> directory = SourceName::of(path).directory;
    const std::string resolved = parent.size() < PATH_MAX ? resolved_path(parent) : parent;
    if (std::ranges::any_of(own_trees_, [&](const std::string& tree) { return is_within(resolved, tree); }))
      directory = nullptr;
    if (directories_.size() >= 8192) directories_.clear();
    known = directories_.emplace(parent, std::move(directory)).first;
  }
  if (!known->second) return std::nullopt;
  return SourceName::of(path, {known->second, ""});
}

bool FileIntake::is_own(const SourceName& source) const {
  return source.directory->identity == bundle_directory_ && belongs_to_bundle(source.name, bundle_name_);
}

void FileIntake::refuse_if_empty(const std::string& operand) {
  bool is_empty = true;
  try {
    const File directory = open_directory(on_disk(operand), O_RDONLY);
    const auto known = KnownDirectory::of(directory);
    read_directory(directory, [&](const char* name, unsigned char) {
      is_empty = is_empty && (std::string_view{name} == "lost+found" || is_own({known, name}) ||
                              FileIdentity::of(status_at(directory, name)) == data_directory_);
    });
  } catch (const IoError&) {
    // The walk reports this, and deletes nothing beneath it.
    return;
  }
  if (is_empty && !intake_.base().children(path_in_store(operand), "", 1).empty()) {
    throw Error{on_disk(operand),
                ": is empty, as a volume is that was not mounted; --force lets --delete remove all that the "
                "store has beneath it"};
  }
}

void FileIntake::add(const std::string& given, bool descend) {
  std::optional<SourceName> source;
  std::string path;
  try {
    path = path_in_store(given);
    source = locate(on_disk(given));
  } catch (const Error&) {
    intake_.unreadable(path);
    return intake_.failed(
        given.empty() ? "\"\"" : join_path(given.starts_with('/') ? "" : request_.directory, given),
        std::current_exception());
  }
  if (!source || is_own(*source) || is_excluded(request_, path)) return;
  queue_.add(*source, path);
  if (descend) walk(*source, path);
}

void FileIntake::walk(const SourceName& top, const std::string& path) {
  // The walk and the store are both in byte order, so what the walk passes over is gone from the source.
  std::optional<EntryCursor> stored;
  if (request_.delete_missing) stored.emplace(intake_.base(), PathRange::beneath(path), Detail::path);
  const auto pass = [&](std::string_view seen) {
    for (const Entry* entry = nullptr;
         stored && (entry = stored->peek()) != nullptr && (seen.empty() || entry->path <= seen);
         stored->advance()) {
      if (entry->path == seen) continue;
      is_excluded(request_, entry->path) ? intake_.spared(entry->path) : intake_.vanished(entry->path);
    }
  };
  const TreeVisitor visitor{
      .wants =
          [&](const std::string& below) {
            return request_.excluded.empty() ||
                   !request_.excluded.matches(std::string{relative_to(below, request_.prefix.str())});
          },
      .enters = [&](const SourceName& source,
                    FileIdentity identity) { return identity != data_directory_ && !is_own(source); },
      .found =
          [&](SourceName source, std::string below) {
            pass(below);
            if (!is_own(source)) queue_.add(std::move(source), std::move(below));
          },
      .unreadable =
          [&](const SourceName& source, const std::string& directory, const IoError& error) {
            // Whatever keeps the name itself from being read is reported when it is looked at.
            if (error.code != ENOENT) intake_.failed(source.path(), std::make_exception_ptr(error));
            intake_.unreadable(directory);
          }};
  walk_tree(top, path, visitor);
  pass({});
}

bool FileIntake::is_current(const Entry* previous, const Entry& entry) {
  if (previous == nullptr || request_.compare_content || request_.remove_source ||
      previous->attributes.origin)
    return false;
  return previous->stamp == entry.stamp && previous->size == entry.size && previous->mtime == entry.mtime &&
         previous->attributes.mode == entry.attributes.mode && !intake_.is_damaged(*previous);
}

bool FileIntake::add_as_link(PackItem& item, const Entry* previous) {
  const Entry& entry = item.change.entry;
  const std::string key = encode(item.change.state);
  const std::optional<std::string> first = first_names_.find(key);
  if (!first) {
    first_names_.set(key, encode(entry.path, is_current(previous, entry) ? previous->id : NodeId{}));
    return false;
  }
  NodeId kept;
  Decoder{*first}(item.change.link_to, kept);
  if (previous != nullptr && previous->id == kept) {
    intake_.unchanged(entry);
  } else {
    item.source = {};
    intake_.add(std::move(item), previous);
  }
  return true;
}

void FileIntake::compare(StatQueue::Item& candidate) {
  if (candidate.error) {
    intake_.unreadable(candidate.path);
    return intake_.failed(candidate.source.path(), candidate.error);
  }
  PackItem item{.change = {.entry = {.path = std::move(candidate.path)}},
                .source = std::move(candidate.source)};
  describe_source(candidate.status, item);
  const Entry& entry = item.change.entry;
  const SourceState& state = item.change.state;
  if (entry.path.empty() || state.identity == bundle_ || state.identity == data_directory_) return;
  if (request_.min_age_seconds > 0 && !entry.is_directory() &&
      std::max(state.mtime, state.ctime) > old_enough_)
    return;
  try {
    if (std::ranges::count(own_mounts_, state.identity.device) > 0)
      throw PathError{"is in a mount of this store, so removing it would remove it from the store"};
    check_path_length(entry.path);
    intake_.claim(entry.path, entry.is_directory() ? "" : bytes_of(state.identity));
  } catch (const PathError&) {
    return intake_.failed(item.source.path(), std::current_exception());
  }
  const Entry* previous = intake_.previous(entry.path);
  if (previous != nullptr && request_.existing == Existing::skip) return intake_.unchanged(entry);
  if (candidate.status.st_nlink > 1 && !entry.is_directory()) {
    item.change.source = item.source.path();
    if (add_as_link(item, previous)) return;
  }
  if (is_current(previous, entry)) {
    intake_.is_kept_by_another(*previous);
    return intake_.unchanged(entry);
  }
  item.change.source = item.source.path();
  intake_.add(std::move(item), previous);
}

}  // namespace sf
