#include "pack/sources.hpp"

#include <glob.h>

#include <algorithm>
#include <filesystem>

#include "store/bundle_file.hpp"

namespace sf {
namespace {

/// What a shell would give for the pattern, and the pattern itself if a file has that name.
std::vector<std::string> expand(const std::string& pattern) {
  glob_t found{};
  ::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<std::string> paths{found.gl_pathv, found.gl_pathv + found.gl_pathc};
  ::globfree(&found);
  if (struct stat status{}; ::lstat(pattern.c_str(), &status) == 0) paths.push_back(pattern);
  return paths;
}

}  // namespace

bool is_excluded(const PackRequest& request, std::string_view path) {
  return !request.excluded.empty() && is_beneath(path, request.prefix.str()) &&
         request.excluded.covers(std::string{relative_to(path, request.prefix.str())});
}

Sources::Sources(Store& store, const PackRequest& request) : request_{request}, own_{store} {
  if (const auto status = status_if_exists(store.path())) bundle_ = FileIdentity::of(*status);
  if (request.remove_source) {
    origins_ = OwnFiles::of_origins(store);
    own_mounts_ = devices_of_mounts(store);
  }
  for (const MountedVolume& volume : mounted_volumes()) {
    constexpr uint32_t stamps = Entry::last_volume_stamp - Entry::first_volume_stamp + 1;
    volume_stamps_[volume.directory] =
        Entry::first_volume_stamp +
        checksum_of(encode(volume.type, volume.source, volume.directory)) % stamps;
  }
}

uint32_t Sources::volume_stamp_at(std::string resolved) const {
  for (; resolved.size() > 1; resolved = directory_of(resolved)) {
    if (const auto found = volume_stamps_.find(resolved); found != volume_stamps_.end()) return found->second;
  }
  return 0;
}

std::string Sources::on_disk(const std::string& given) const {
  if (given.empty()) throw PathError{"a path cannot be empty"};
  // "." must follow a symlink that -C names, as changing into it would.
  if (!request_.directory.empty() && (given == "." || given == "./"))
    return request_.directory.ends_with('/') ? request_.directory : request_.directory + '/';
  const std::string path = given.starts_with('/') ? given : join_path(request_.directory, given);
  return name_of(path) == "." || name_of(path) == ".." ? path + '/' : path;
}

std::string Sources::path_in_store(const std::string& given) const {
  std::string path = join_path(request_.prefix.str(), SplitName::of(given).stored_path());
  check_path_length(path);
  return path;
}

SourceName Sources::locate(const std::string& given) {
  const SourceName source = locate_on_disk(on_disk(given));
  return request_.follows_symlinks ? follow(source) : source;
}

SourceName Sources::follow(const SourceName& source) {
  const std::string path = join_path(source.directory->path, source.name);
  std::error_code error;
  if (!std::filesystem::is_symlink(path, error)) return source;
  const std::string target = std::filesystem::canonical(path, error);
  if (error) throw IoError{"follow the symlink", path, error.value()};
  return locate_on_disk(target);
}

SourceName Sources::locate_on_disk(const std::string& path) {
  if (directories_.size() >= 8192) directories_.clear();
  std::shared_ptr<const KnownDirectory>& known =
      directories_[path.ends_with('/') ? path : directory_of(path)];
  SourceName source = SourceName::of(path, {known, ""});
  known = source.directory;
  return source;
}

void Sources::check_can_remove(const SourceName& source, FileIdentity identity) {
  if (std::ranges::contains(own_mounts_, identity.device))
    throw PathError{"is in a mount of this store, so removing it would remove it from the store"};
  if (own_.recognises(*source.directory, source.name))
    throw PathError{"belongs to this store or to a copy of it, so it cannot be removed"};
  if (origins_ && origins_->recognises(*source.directory, source.name))
    throw PathError{"lies in an origin that this store reads imported files from, so it cannot be removed"};
}

bool Sources::names_what_is_packed(const std::string& pattern) const {
  std::vector<std::string> tops = request_.operands;
  if (request_.listed != nullptr) tops.emplace_back(".");
  std::vector<std::string> paths = expand(pattern);
  if (!request_.directory.empty()) paths.append_range(expand(on_disk(pattern)));
  if (paths.empty()) return false;
  const std::string named = join_path(resolved_path(directory_of(paths[0])), name_of(paths[0]));
  return std::ranges::any_of(tops, [&](const std::string& top) {
    const std::string resolved = resolved_path(on_disk(top));
    // These work on paths without a leading slash.
    return is_within(named.substr(1), resolved.substr(1)) &&
           !is_excluded(request_,
                        join_path(path_in_store(top), relative_to(named.substr(1), resolved.substr(1))));
  });
}

// A pattern that is tied to the start of the stored names must begin as some operand does. Braces are the
// shell's.
bool Sources::could_match(std::string_view pattern) const {
  if (pattern.find('{') < pattern.rfind(',') && pattern.ends_with('}')) return false;
  const SplitName split = SplitName::of(pattern);
  if ((split.dropped.empty() && !pattern.starts_with("./")) || request_.listed != nullptr) return true;
  const std::string start =
      EntryPath::parse(concat("./", split.kept.substr(0, split.kept.find_first_of("*?[")))).str();
  return std::ranges::any_of(request_.operands, [&](const std::string& operand) {
    const std::string path{relative_to(path_in_store(operand), request_.prefix.str())};
    return path.starts_with(start) || is_within(start, path);
  });
}

void Sources::note_idle_excludes(Observer& observer) const {
  const std::string& prefix = request_.prefix.str();
  for (const std::string& pattern : request_.excluded.unmatched()) {
    const bool has_prefix = !prefix.empty() && is_beneath(SplitName::of(pattern).kept, prefix);
    try {
      if (!has_prefix && could_match(pattern) && !names_what_is_packed(pattern)) continue;
    } catch (const Error&) {
      continue;
    }
    observer.note(concat("--exclude ", pattern,
                         " has left nothing out: it is matched as a pattern against the names that are "
                         "stored, without -C and --prefix"));
  }
}

}  // namespace sf
